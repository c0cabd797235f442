// The driver's calls that load code, and which image each kernel came from.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "inject/api.h"
#include "inject/image.h"

namespace cacheprobe::inject {

constexpr std::array<unsigned, 6> load_calls{
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoad,       CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData,
    CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary,
    CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData,  CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile};

// The parameters of each start so.
struct LoadParameters {
  void** handle;  // A CUmodule or a CUlibrary.
  const void* source;
};

[[nodiscard]] bool loads_file(unsigned id);
[[nodiscard]] bool loads_library(unsigned id);

// None if the call has no source, or one that is not a regular file that can be read.
[[nodiscard]] std::optional<Image> image_of_load(unsigned id, const LoadParameters& parameters);

struct KernelOrigin {
  std::shared_ptr<const Image> image;
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;  // The driver has no query for it.
};

// Any thread may call these.
class LoadedImages {
 public:
  // `context` is null for a library, which outlives them.
  void add(const void* handle, Image image, CUcontext context);
  void remove(const void* handle);
  void remove_modules_of(CUcontext context);

  // The driver does not tell which library such a module or function has come from.
  void add_module_of(CUlibrary library, CUmodule module);
  void add_function_of(CUkernel kernel, CUfunction function);

  // A graph's node has a function of a kernel that the program itself may never have asked for. Any other handle than
  // a CUkernel is passed over.
  void add_kernel(CUkernel kernel);

  // `function` may be a CUkernel in both.
  void set_cache_config(CUfunction function, CUfunc_cache config);
  // Throws std::runtime_error if its load was not seen.
  [[nodiscard]] KernelOrigin origin_of(CUfunction function);

  // Tells the loads of this process apart. It is 0 if its load was not seen.
  [[nodiscard]] std::uint64_t number_of_load(CUfunction function);

 private:
  struct Load {
    Image image;
    std::uint64_t number = 0;
    CUcontext context = nullptr;
    std::map<std::string, CUfunc_cache> cache_configs = {};  // By kernel.
  };

  void add_part(const void* part, CUlibrary library);
  [[nodiscard]] std::shared_ptr<Load> load_of_handle(const void* handle);
  [[nodiscard]] std::shared_ptr<Load> load_of_function(CUfunction function);
  [[nodiscard]] std::shared_ptr<Load> load_of_known_kernel(CUfunction function, CUmodule module);

  std::atomic<std::uint64_t> loads_seen_ = 0;
  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Load>> loads_;
  std::unordered_map<const void*, std::weak_ptr<Load>> parts_of_libraries_;
  std::map<std::string, std::map<CUkernel, std::weak_ptr<Load>>> kernels_;  // By name.
};

}  // namespace cacheprobe::inject
