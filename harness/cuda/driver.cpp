#include "cuda/driver.h"

#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

std::string describe(const Driver& api, CUresult result, const char* call) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS || api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return formatted("{} failed with error {}", call, static_cast<int>(result));
  }
  const bool too_new = result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU;
  return formatted("{} failed: {} ({}){}", call, meaning, name,
                   too_new ? "; the driver may be older than NVRTC, which `cacheprobe doctor` shows" : "");
}

SharedLibrary open_driver() {
  try {
    return SharedLibrary("libcuda.so.1");
  } catch (const Unavailable&) {
    throw Unavailable("no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)");
  }
}

Driver load_driver() {
  const SharedLibrary library = open_driver();
  Driver api;
  CACHEPROBE_DRIVER_FUNCTIONS(CACHEPROBE_BIND_FUNCTION)
  if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS) throw Unavailable(describe(api, result, "cuInit"));
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

void check_cuda(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) throw CudaError(result, describe(driver(), result, call));
}

}  // namespace cacheprobe
