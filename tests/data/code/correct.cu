// Correct kernels, of which ptxas makes other instructions than their PTX has.
#include <cstdio>
#include <cuda/atomic>

__global__ void low_half(const long long* index, const float* table, float* out) {
  out[threadIdx.x] = table[static_cast<int>(index[threadIdx.x])];
}

__global__ void high_half(const double* x, int* out) { out[threadIdx.x] = signbit(x[threadIdx.x]); }

__global__ void stencil(const float* __restrict__ in, float* __restrict__ out) {
  const int row = threadIdx.x * 64;
  for (int i = 1; i < 63; ++i) out[row + i] = in[row + i - 1] + in[row + i] + in[row + i + 1];
}

__global__ void low_half_in_order(volatile long long* a, long long* b, int* out) {
  *out = static_cast<int>(*a) + static_cast<int>(cuda::atomic_ref<long long>(*b).load(cuda::memory_order_relaxed));
}

__global__ void device_register(const unsigned* device, unsigned* out) {
  asm volatile("ld.mmio.relaxed.sys.global.u32 %0, [%1];" : "=r"(*out) : "l"(device));
}

__device__ int poll(const int* flag) {
  int seen;
  asm volatile("ld.volatile.global.s32 %0, [%1];" : "=r"(seen) : "l"(flag));
  return seen;
}

__global__ void spin_beside_a_trap(const int* flags, unsigned peers) {
  if (peers > blockDim.x) {
    printf("too many peers\n");
    __trap();
  }
  while (!__all_sync(~0U, threadIdx.x >= peers || poll(flags + threadIdx.x) != 0)) {
  }
}

[[noreturn]] __device__ __noinline__ void give_up(long long cycles) {
  printf("%lld\n", cycles);
  __trap();
  __builtin_unreachable();
}

__global__ void spin_with_a_time_limit(const int* flag) {
  const long long start = clock64();
  while (__any_sync(~0U, poll(flag) == 0)) {
    if (clock64() - start > 1000) give_up(start);
  }
}

__global__ void spin_entered_in_its_middle(const int* flags, int n) {
  if (n != 0) goto second;
first:
  if (poll(flags) == 1) return;
second:
  if (poll(flags + 1) != n++) goto first;
}
