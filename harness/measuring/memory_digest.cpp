#include "measuring/memory_digest.h"

#include "cuda/nvrtc.h"
#include "measuring/l2_state.h"

namespace cacheprobe::measuring {
namespace {

// Each word is mixed with its place, in two ways, and the sums do not depend on the order of the threads.
constexpr const char* digest_source = R"(
using u64 = unsigned long long;

__device__ u64 mixed(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

__device__ u64 scrambled(u64 x) {
  x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
  return x ^ x >> 29;
}

extern "C" __global__ void digest(u64 base, u64 bytes, u64 sums, u64 offset) {
  u64 first = 0, second = 0;
  for (u64 at = 8 * (u64(blockIdx.x) * blockDim.x + threadIdx.x); at < bytes; at += 8 * u64(gridDim.x) * blockDim.x) {
    u64 word = 0;
    if (bytes - at >= 8) word = *(const u64*)(base + at);
    for (u64 i = at; bytes - at < 8 && i < bytes; ++i) word |= u64(*(const unsigned char*)(base + i)) << 8 * (i - at);
    first += scrambled(scrambled(word) * (scrambled(offset + at + 1) | 1));
    second += mixed(mixed(word) + at);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) {
    first += __shfl_down_sync(~0u, first, lanes);
    second += __shfl_down_sync(~0u, second, lanes);
  }
  if (threadIdx.x % 32 != 0) return;
  atomicAdd((u64*)sums, first);
  atomicAdd((u64*)sums + 1, second);
}
)";

}  // namespace

std::string digest_cubin(int arch) {
  return cuda::nvrtc_compile(digest_source, {}, {"-arch=" + arch_name(arch)}).cubin;
}

MemoryDigester::MemoryDigester(const Target& target, const std::string& cubin)
    : module_(cubin), grid_(filling_grid(target)), sums_(sizeof(Digest)) {}

Digest MemoryDigester::of(const cuda::DeviceRange& range, std::uint64_t offset) const {
  const CUdeviceptr sums = cuda::device_pointer(sums_.address());
  CACHEPROBE_CUDA(cuMemsetD8, sums, 0, sizeof(Digest));
  cuda::launch_with(module_.function("digest"), grid_, range.address, std::uint64_t{range.bytes}, sums_.address(),
                    offset);
  Digest digest{};
  CACHEPROBE_CUDA(cuMemcpyDtoH, digest.data(), sums, sizeof digest);
  return digest;
}

}  // namespace cacheprobe::measuring
