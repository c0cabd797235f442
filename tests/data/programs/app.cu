// A user's program. Its first argument picks what it launches, and its second is its exit code. It prints a sum of its
// results.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "../../../examples/kernels/gather.cu"
#include "../code/known.cu"

struct Tables {
  int count;
  const unsigned* const* rows;
};

__constant__ unsigned factor;

__global__ void through_pointers(Tables tables, unsigned* out) {
  for (int row = 0; row < tables.count; ++row) out[threadIdx.x] += factor * tables.rows[row][threadIdx.x];
}

__global__ void until_told(const volatile int* flag, unsigned* out) {
  while (*flag == 0) continue;
  out[threadIdx.x] = 1;
}

__global__ void far_apart(const unsigned* in, unsigned* out, size_t distance) {
  out[threadIdx.x] = in[threadIdx.x] + in[distance + threadIdx.x];
}

__global__ void scatter(unsigned* out, unsigned limit) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned long long mixed = i * 0x9e3779b97f4a7c15;
  out[i] = static_cast<unsigned>(((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32) % limit);
}

// Numbers below `limit`, in no order.
unsigned* scattered(size_t count, unsigned limit) {
  unsigned* device = nullptr;
  cudaMalloc(&device, 4 * count);
  scatter<<<count / 256, 256>>>(device, limit);
  return device;
}

int main(int, char** argv) {
  const std::string scenario = argv[1];
  const size_t n = 32 << 20;
  unsigned* out = scattered(scenario == "gather" ? 4 * n : 256, 1);
  if (scenario == "known") {
    void* unrelated = nullptr;
    cudaMalloc(&unrelated, size_t{2} << 30);
    const unsigned* hot = scattered(4096, 100);
    const unsigned* cold = scattered(65536, 100);
    for (int i = 0; i < 3; ++i) hot_and_cold<<<1, 256>>>(hot, cold, out, 65536);
  } else if (scenario == "pointers") {
    const unsigned* rows[] = {scattered(1 << 20, 100), scattered(1 << 20, 1000)};
    unsigned* table = scattered(256, 1);
    const unsigned three = 3;
    cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(factor, &three, sizeof three);
    through_pointers<<<1, 256>>>({2, reinterpret_cast<const unsigned* const*>(table)}, out);
  } else if (scenario == "arena") {
    unsigned* arena = scattered(size_t{3} << 29, 100);
    far_apart<<<1, 256>>>(arena + (1 << 28), out, 100 << 20);
  } else if (scenario == "launches") {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 200000; ++i) scatter<<<1, 256>>>(out, 100);
    cudaDeviceSynchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "pass %.2f us\n", time.count() / 200000);
  } else if (scenario == "waits") {
    int* flag = nullptr;
    cudaMallocHost(&flag, sizeof(int));
    *flag = 0;
    until_told<<<1, 256>>>(flag, out);
    *static_cast<volatile int*>(flag) = 1;
  } else {
    // As floats, these numbers are below 2.
    const unsigned* ids = scattered(n, 6 << 20);
    const auto* in = reinterpret_cast<float4*>(scattered(4 * n, 1U << 30));
    const auto* table = reinterpret_cast<float*>(scattered(6 << 20, 1U << 30));
    for (int i = 0; i < 40; ++i) gather<<<n / 256, 256>>>(ids, in, table, reinterpret_cast<float4*>(out), n);
  }
  std::vector<unsigned> results(256);
  if (cudaMemcpy(results.data(), out, 1024, cudaMemcpyDeviceToHost) != cudaSuccess) return 100;
  std::printf("sum %u\n", std::accumulate(results.begin(), results.end(), 0U));
  return std::atoi(argv[2]);
}
