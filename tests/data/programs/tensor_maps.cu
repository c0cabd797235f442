// Launches a kernel that reads through tensor maps, and prints the sum of its output.
#include <cstdio>
#include <numeric>
#include <vector>

#include "../code/bulk.cu"

// A matrix of 32 words to a row, in tiles of 32 rows.
static bool make_map(CUtensorMap& map, cuuint64_t rows) {
  void* encode = nullptr;
  void* data = nullptr;
  const cuuint64_t sizes[] = {32, rows}, pitch[] = {128};
  const cuuint32_t box[] = {32, 32}, steps[] = {1, 1};
  return cudaMalloc(&data, rows * 128) == cudaSuccess && cudaMemset(data, 1, rows * 128) == cudaSuccess &&
         cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault) == cudaSuccess &&
         reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
             &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, data, sizes, pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
             CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

int main() {
  CUtensorMap hot, cold;
  unsigned* out = nullptr;
  if (!make_map(hot, 128) || !make_map(cold, 2048) || cudaMalloc(&out, 1024) != cudaSuccess) return 1;
  tiles_by_map<<<1, 256>>>(hot, cold, out);
  std::vector<unsigned> sums(256);
  if (cudaMemcpy(sums.data(), out, 1024, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  std::printf("sum %llu\n", std::accumulate(sums.begin(), sums.end(), 0ULL));
}
