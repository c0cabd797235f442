#include "cuda/cupti.h"

#include "core/support/error.h"
#include "core/support/text.h"

namespace cacheprobe::cuda {
namespace {

Cupti load_cupti() {
  Cupti api;
  api.file = find_toolkit_file("CACHEPROBE_CUPTI", {"libcupti.so.13", "libcupti.so.12", "libcupti.so"},
                               cuda_package("cuda-cupti=12.9"));
  const std::filesystem::path folder = std::filesystem::canonical(api.file).parent_path();
  preload(folder, "libnvperf_host.so");
  preload(folder, "libnvperf_target.so");
  const SharedLibrary library(api.file);
  CACHEPROBE_CUPTI_FUNCTIONS(CACHEPROBE_BIND_FUNCTION)
  return api;
}

const char* remedy(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "run as root, or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0; a container also "
             "needs --cap-add=SYS_ADMIN";
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return "another profiler or monitor, such as ncu or DCGM, holds the counters";
    default:
      return "many sandboxes and virtual GPUs refuse counters, as does a driver older than CUPTI";
  }
}

}  // namespace

const Cupti& cupti() {
  static const Cupti api = load_cupti();
  return api;
}

void check_cupti(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  if (cupti().cuptiGetResultString(result, &name) != CUPTI_SUCCESS) name = "an unknown error";
  throw Unavailable(formatted("{} failed with {}: {}", call, name, remedy(result)));
}

}  // namespace cacheprobe::cuda
