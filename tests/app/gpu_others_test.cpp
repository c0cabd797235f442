// The library on work that makes no plain load or store.
#include "cacheprobe/measure.h"
#include "cuda/handles.h"
#include "cuda/nvrtc.h"
#include "gpu.h"

namespace cacheprobe::test {
namespace {

// Each warp of `mixed` makes 8 atomics and 8 reductions of 4 sectors, and reads 1 KiB of a texture 16 times.
constexpr const char* kernels_without_loads = R"(
  extern "C" __global__ void mixed(unsigned* words, unsigned long long texture) {
    unsigned sum = 0;
    for (int i = 0; i < 8; ++i) {
      sum += atomicAdd(words + 256 * i + threadIdx.x, 1);
      atomicAdd(words + 256 * (8 + i) + threadIdx.x, 1);
    }
    for (int i = 0; i < 128; ++i) {
      unsigned x, y, z, w;
      asm volatile("tex.1d.v4.u32.s32 {%0, %1, %2, %3}, [%4, {%5}];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "l"(texture), "r"((256 * i + threadIdx.x + (sum == ~0u)) % 2048));
      sum += x;
    }
    if (sum == ~0u) __trap();
  }
  extern "C" __global__ void add_in_bulk(unsigned* words) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(128) unsigned tile[1024];
    if (threadIdx.x != 0) return;
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 4096;"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                 :: "l"(words), "r"((unsigned)__cvta_generic_to_shared(tile)));
#endif
  })";

class GpuOtherAccesses : public CounterTest {};

TEST_F(GpuOtherAccesses, AreCountedByTheLibrary) {
  const Context context(0);
  const Module module(nvrtc_compile(kernels_without_loads, {}, {"--gpu-architecture=" + arch_name(gpu().arch)}).cubin);
  const DeviceMemory memory(32768);
  CACHEPROBE_CUDA(cuMemsetD8, device_pointer(memory.address()), 0, 32768);
  std::uint64_t words = memory.address();
  const Texture texture({words + 16384, 8192}, 1);
  std::uint64_t handle = texture.handle();
  std::array<void*, 2> arguments{&words, &handle};
  const auto measured = [&](const char* kernel) {
    return measure([&] {
      CACHEPROBE_CUDA(cuLaunchKernel, module.function(kernel), 1, 1, 1, 256, 1, 1, 0, nullptr, arguments.data(),
                      nullptr);
    });
  };
  const Measurement mixed = measured("mixed");
  SCOPED_TRACE(mixed.text);
  EXPECT_EQ(mixed.at("load_instructions"), 0);
  EXPECT_EQ(mixed.at("atomic_instructions"), 128);
  EXPECT_EQ(mixed.at("atomic_sectors"), 512);
  EXPECT_EQ(mixed.at("texture_sectors"), 4096);
  EXPECT_EQ(mixed.at("texture_hit_rate"), 0.9375);
  EXPECT_EQ(mixed.at("l2_read_sectors"), 256);
  if (gpu().arch < 90) return;
  EXPECT_EQ(mixed.at("bulk_read_bytes"), 0);
  EXPECT_EQ(measured("add_in_bulk").at("bulk_write_bytes"), 4096);
}

}  // namespace
}  // namespace cacheprobe::test
