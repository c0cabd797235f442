// Accesses that are given something other than a cache policy.
__device__ void copy(const int* in, int* out, unsigned long long policy) {
  asm volatile("ld.global.L2::cache_hint.u32 %0, [%1], %2;" : "=r"(*out) : "l"(in + threadIdx.x), "l"(policy));
}

__global__ void enumerator(const int* in, int* out) { copy(in, out, 1); }
__global__ void upper_half_alone(const int* in, int* out) { copy(in, out, 0x12f00000); }
__global__ void zero(const int* in, int* out) { copy(in, out, 0); }
__global__ void cutlass_normal(const int* in, int* out) { copy(in, out, 0x1000000000000000); }

__global__ void never_set(const int* in, int* out) {
  asm volatile("{ .reg .b64 policy; ld.global.L2::cache_hint.u32 %0, [%1], policy; }" : "=r"(*out) : "l"(in));
}
