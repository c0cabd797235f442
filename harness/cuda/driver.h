#pragma once

#include <cuda.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "core/support/error.h"
#include "cuda/toolkit.h"

namespace cacheprobe::cuda {

// The driver of CUDA 6.5, which is the last for a Tegra K1, has all of these.
#define CACHEPROBE_DRIVER_FUNCTIONS(X)           \
  X(cuInit)                                      \
  X(cuGetErrorName)                              \
  X(cuGetErrorString)                            \
  X(cuDriverGetVersion)                          \
  X(cuDeviceGetCount)                            \
  X(cuDeviceGet)                                 \
  X(cuDeviceGetName)                             \
  X(cuDeviceGetAttribute)                        \
  X(cuCtxSetCurrent)                             \
  X(cuCtxGetLimit)                               \
  X(cuCtxSetLimit)                               \
  X(cuCtxSynchronize)                            \
  X(cuCtxGetCurrent)                             \
  X(cuCtxGetDevice)                              \
  X(cuMemAlloc)                                  \
  X(cuMemFree)                                   \
  X(cuMemHostAlloc)                              \
  X(cuMemHostGetDevicePointer)                   \
  X(cuMemFreeHost)                               \
  X(cuMemcpyHtoD)                                \
  X(cuMemsetD8)                                  \
  X(cuMemcpyDtoH)                                \
  X(cuMemcpyDtoD)                                \
  X(cuModuleLoadData)                            \
  X(cuModuleUnload)                              \
  X(cuModuleGetFunction)                         \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuLaunchKernel)                              \
  X(cuEventCreate)                               \
  X(cuEventDestroy)                              \
  X(cuEventRecord)                               \
  X(cuCtxDestroy)                                \
  X(cuFuncSetCacheConfig)                        \
  X(cuLinkCreate)                                \
  X(cuLinkAddData)                               \
  X(cuLinkComplete)                              \
  X(cuLinkDestroy)                               \
  X(cuEventElapsedTime)

// These are null where the driver is too old.
#define CACHEPROBE_LATER_DRIVER_FUNCTIONS(X) \
  X(cuDevicePrimaryCtxRetain)                \
  X(cuDevicePrimaryCtxRelease)               \
  X(cuCtxResetPersistingL2Cache)             \
  X(cuFuncSetAttribute)                      \
  X(cuModuleGetGlobal)                       \
  X(cuLaunchKernelEx)                        \
  X(cuMemGetAddressRange)                    \
  X(cuMemGetAllocationGranularity)           \
  X(cuMemAddressReserve)                     \
  X(cuMemAddressFree)                        \
  X(cuMemCreate)                             \
  X(cuMemRelease)                            \
  X(cuMemMap)                                \
  X(cuMemUnmap)                              \
  X(cuMemSetAccess)                          \
  X(cuPointerGetAttribute)                   \
  X(cuFuncGetParamInfo)                      \
  X(cuKernelGetParamInfo)                    \
  X(cuTexObjectCreate)                       \
  X(cuTexObjectDestroy)                      \
  X(cuTensorMapEncodeTiled)                  \
  X(cuStreamIsCapturing)                     \
  X(cuStreamGetAttribute)                    \
  X(cuStreamSetAttribute)

struct Driver {
  CACHEPROBE_DRIVER_FUNCTIONS(CACHEPROBE_DECLARE_FUNCTION)
  CACHEPROBE_LATER_DRIVER_FUNCTIONS(CACHEPROBE_DECLARE_FUNCTION)
  CUresult (*create_context)(CUcontext*, unsigned, CUdevice) = nullptr;  // cuCtxCreate_v2, which cuda.h no longer has.
  CUresult (*start_profiler)() = nullptr;  // cuProfilerStart and cuProfilerStop, whose header is a package of its own.
  CUresult (*stop_profiler)() = nullptr;
};

// There is no driver, or it sees no device. Any other Unavailable means a driver that is there and does not work.
class NoDevice : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

// Loads and initialises the driver on first use. Throws Unavailable.
[[nodiscard]] const Driver& driver();

// Changes when another driver is installed.
[[nodiscard]] std::string driver_identity();

constexpr const char* display_watchdog_advice =
    "a display's watchdog kills this GPU's kernels after a few seconds, so keep launches short or use a GPU that "
    "drives no display";

class CudaError : public std::runtime_error {
 public:
  CudaError(CUresult code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] CUresult code() const { return code_; }

 private:
  CUresult code_;
};

// Addresses are kept in 64 bits, and a 32-bit host's driver takes 32.
[[nodiscard]] inline CUdeviceptr device_pointer(std::uint64_t address) { return static_cast<CUdeviceptr>(address); }

// Throws CudaError.
void check_cuda(CUresult result, const char* call);

}  // namespace cacheprobe::cuda

#define CACHEPROBE_CUDA(function, ...)                                                    \
  ::cacheprobe::cuda::check_cuda(::cacheprobe::cuda::driver().function != nullptr         \
                                     ? ::cacheprobe::cuda::driver().function(__VA_ARGS__) \
                                     : CUDA_ERROR_NOT_SUPPORTED,                          \
                                 #function)
