// The driver and CUPTI, as the program has them. cuda::driver() and cuda::cupti() call cuInit, which this library is
// started from, so nothing in this part may use them.
#pragma once

#include <stdexcept>

#include "cuda/hooked_calls.h"

namespace cacheprobe::inject {

// Each is null where the driver is too old. The latest came with CUDA 12.5.
#define CACHEPROBE_PROGRAM_DRIVER_FUNCTIONS(X) \
  X(cuGetErrorName)                            \
  X(cuDriverGetVersion)                        \
  X(cuDeviceGetCount)                          \
  X(cuDeviceGet)                               \
  X(cuDeviceGetAttribute)                      \
  X(cuCtxGetDevice)                            \
  X(cuCtxGetLimit)                             \
  X(cuCtxGetCacheConfig)                       \
  X(cuCtxRecordEvent)                          \
  X(cuEventCreate)                             \
  X(cuEventQuery)                              \
  X(cuEventDestroy)                            \
  X(cuMemHostAlloc)                            \
  X(cuMemFreeHost)                             \
  X(cuMemcpyDtoH)                              \
  X(cuMemGetAddressRange)                      \
  X(cuPointerGetAttributes)                    \
  X(cuModuleLoad)                              \
  X(cuModuleLoadData)                          \
  X(cuModuleLoadFatBinary)                     \
  X(cuModuleGetGlobal)                         \
  X(cuLibraryLoadData)                         \
  X(cuLibraryLoadFromFile)                     \
  X(cuFuncGetName)                             \
  X(cuFuncGetModule)                           \
  X(cuFuncGetAttribute)                        \
  X(cuFuncGetParamInfo)                        \
  X(cuKernelGetName)                           \
  X(cuKernelGetLibrary)                        \
  X(cuKernelGetFunction)                       \
  X(cuKernelGetParamInfo)                      \
  X(cuGraphCreate)                             \
  X(cuGraphDestroy)                            \
  X(cuGraphLaunch)                             \
  X(cuGraphGetNodes)                           \
  X(cuGraphNodeGetType)                        \
  X(cuGraphNodeSetEnabled)                     \
  X(cuGraphNodeGetDependencies_v2)             \
  X(cuGraphKernelNodeGetParams)                \
  X(cuGraphKernelNodeGetAttribute)             \
  X(cuStreamGetCtx)                            \
  X(cuStreamGetGreenCtx)                       \
  X(cuStreamGetAttribute)                      \
  X(cuStreamIsCapturing)

struct ProgramDriver {
  CACHEPROBE_PROGRAM_DRIVER_FUNCTIONS(CACHEPROBE_DECLARE_FUNCTION)
};

[[nodiscard]] const ProgramDriver& program_driver();

// The CUPTI that the process has loaded, since it can use only one, or else the one that cacheprobe names. Throws
// Unavailable.
[[nodiscard]] const cuda::SharedLibrary& program_cupti();

// CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, which the headers of CUDA 12.8 lack.
constexpr auto function_is_missing = static_cast<CUresult>(36);

// "CUDA_ERROR_INVALID_VALUE".
[[nodiscard]] std::string error_name(CUresult result);

// These throw std::runtime_error.
void check_driver_call(CUresult result, const char* call);
void check_cupti_call(CUptiResult result, const char* call);

[[nodiscard]] int arch_of_device(CUdevice device);
[[nodiscard]] CUdevice current_device();

// The first two parameters of a call.
template <class First, class Second>
struct LeadingParameters {
  First first;
  Second second;

  static const LeadingParameters& of(const cuda::HookedCall& call) {
    return *static_cast<const LeadingParameters*>(call.parameters);
  }
};

template <class Value>
Value first_parameter(const cuda::HookedCall& call) {
  return *static_cast<const Value*>(call.parameters);
}

// Mangled. `function` may be a CUkernel. Empty if it is no valid handle.
[[nodiscard]] std::string name_of_kernel(CUfunction function);

}  // namespace cacheprobe::inject

// Gives the call's result.
#define CACHEPROBE_TRY_DRIVER(function, ...)                          \
  (::cacheprobe::inject::program_driver().function != nullptr         \
       ? ::cacheprobe::inject::program_driver().function(__VA_ARGS__) \
       : ::cacheprobe::inject::function_is_missing)

#define CACHEPROBE_CALL_DRIVER(function, ...) \
  ::cacheprobe::inject::check_driver_call(CACHEPROBE_TRY_DRIVER(function, __VA_ARGS__), #function)
