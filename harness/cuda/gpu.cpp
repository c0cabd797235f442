#include "cuda/gpu.h"

#include <array>

#include "cuda/driver.h"
#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {

Gpu query_gpu(int index) try {
  int count = 0;
  CACHEPROBE_CUDA(cuDeviceGetCount, &count);
  if (index >= count) {
    throw Unavailable(
        formatted("there is no device {}: the driver sees {}", index, counted(static_cast<unsigned>(count), "GPU")));
  }
  CUdevice device = 0;
  CACHEPROBE_CUDA(cuDeviceGet, &device, index);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    CACHEPROBE_CUDA(cuDeviceGetAttribute, &value, which, device);
    return static_cast<unsigned>(value);
  };
  std::array<char, 256> name{};
  CACHEPROBE_CUDA(cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  int version = 0;
  CACHEPROBE_CUDA(cuDriverGetVersion, &version);

  const auto arch = static_cast<int>(10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  return {index,
          {.name = name.data(),
           .arch = arch,
           .sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
           .threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
           .l1_bytes = reference_target(arch).l1_bytes,  // The driver does not tell.
           .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)},
          attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000.0,
          formatted("{}.{}", version / 1000, version % 1000 / 10)};
} catch (const CudaError& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe
