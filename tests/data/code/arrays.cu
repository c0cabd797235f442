// Kernels whose accesses have known lines and arguments.
#include <cooperative_groups.h>

__device__ float fetch(const float* p) { return __ldcs(p); }
__device__ float fetch_through(const float* p) { return fetch(p + threadIdx.x); }

__global__ void through_helpers(int n, const float* a, const float* b, float* out) {
  const float sum = fetch_through(a + n) + fetch_through(b);
  out[threadIdx.x] = sum;
}

struct Batch {
  int n;
  const char* from;
  long long step;
  char* to;
};

// The step is added to a pointer as it is, and only its use tells it from one.
__global__ void in_a_struct(int first, Batch batch) {
#pragma unroll 1
  for (int i = first; i < batch.n; ++i, batch.from += batch.step) batch.to[i] = *batch.from;
}

__global__ void byte_offsets(size_t offset, const size_t* index, const char* table, char* out) {
  out[offset] = table[index[threadIdx.x]];
}

__global__ void loaded_pointers(const Batch* batch, char* out) { out[threadIdx.x] = *batch->from + *batch->to; }

__global__ void either_array(const int* a, const int* b, int* out) { *out = *(threadIdx.x < 3 ? a : b); }

__device__ int weights[32];
__global__ void in_a_variable(int* out) { *out = weights[threadIdx.x]; }

__global__ void library_tables(const double* x, const float* y, double* out) {
  for (int i = 0; i < x[0]; ++i) out[i] = sin(x[i]) + cosf(y[i]);
  cooperative_groups::this_grid().sync();
}
