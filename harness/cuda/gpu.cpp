#include "cuda/gpu.h"

#include <array>
#include <cstdlib>

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "cuda/handles.h"
#include "cuda/presence.h"

namespace cacheprobe::cuda {

Gpu query_gpu(int index) try {
  int count = 0;
  CACHEPROBE_CUDA(cuDeviceGetCount, &count);
  if (count == 0) throw NoDevice("the driver sees no GPU");
  const std::string seen = counted(static_cast<unsigned>(count), "GPU");
  if (index >= count) throw Unavailable(formatted("there is no device {}: the driver sees {}", index, seen));
  CUdevice device = 0;
  CACHEPROBE_CUDA(cuDeviceGet, &device, index);
  const auto attribute = [&](CUdevice_attribute which) { return device_attribute(index, which); };
  std::array<char, 256> name{};
  CACHEPROBE_CUDA(cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  int version = 0;
  CACHEPROBE_CUDA(cuDriverGetVersion, &version);

  const auto arch = static_cast<int>(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  // The driver does not tell L1's size. On every architecture it is the most shared memory and 28 or 32 KiB more.
  constexpr std::uint64_t l1_step = std::uint64_t{32} << 10U;
  Target target{
      .name = name.data(),
      .arch = arch,
      .sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .blocks_per_sm = version >= 11000 ? attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR) : 0,
      .l1_bytes = (attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / l1_step + 1) * l1_step,
      .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .clock_mhz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000.0,
      .measured = {"sms", "threads_per_sm", "blocks_per_sm", "l2_bytes", "clock_mhz"}};
  // Memory moves data twice in each of the clocks that the driver gives in kHz.
  const double peak_gbs = 2e-6 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                          attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  // A Tegra gives some other clock for its memory.
  if (peak_gbs > 0 && attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) == 0) {
    target.dram_peak_gbs = peak_gbs;
    target.measured.insert("dram_peak_gbs");
  }
  return {index, completed_target(target), formatted("{}.{}", version / 1000, version % 1000 / 10)};
} catch (const CudaError& error) {
  throw Unavailable(error.what());
}

GpuOrNone look_for_gpu(int index) try { return {.gpu = query_gpu(index)}; } catch (const NoDevice& error) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool is_hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
  return {.reason = error.what(), .is_absent = is_hidden || !has_nvidia_hardware()};
} catch (const Unavailable& error) {
  return {.reason = error.what()};
}

}  // namespace cacheprobe::cuda
