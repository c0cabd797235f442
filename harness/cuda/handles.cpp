#include "cuda/handles.h"

namespace cacheprobe {

Context::Context(int device_index) {
  CACHEPROBE_CUDA(cuDeviceGet, &device_, device_index);
  CACHEPROBE_CUDA(cuDevicePrimaryCtxRetain, &context_, device_);
  const CUresult result = driver().cuCtxSetCurrent(context_);
  if (result != CUDA_SUCCESS) static_cast<void>(driver().cuDevicePrimaryCtxRelease(device_));
  check_cuda(result, "cuCtxSetCurrent");
}

Context::~Context() { static_cast<void>(driver().cuDevicePrimaryCtxRelease(device_)); }

void Context::make_current() const { CACHEPROBE_CUDA(cuCtxSetCurrent, context_); }

DeviceMemory::DeviceMemory(std::uint64_t bytes) : bytes_(bytes) { CACHEPROBE_CUDA(cuMemAlloc, &address_, bytes); }

DeviceMemory::~DeviceMemory() {
  if (address_ != 0) static_cast<void>(driver().cuMemFree(address_));
}

Module::Module(const std::string& cubin) {
  CUmodule module = nullptr;
  CACHEPROBE_CUDA(cuModuleLoadData, &module, cubin.data());
  module_.reset(module);
}

CUfunction Module::function(const std::string& name, std::uint64_t carveout) const {
  CUfunction function = nullptr;
  CACHEPROBE_CUDA(cuModuleGetFunction, &function, module_.get(), name.c_str());
  CACHEPROBE_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                  static_cast<int>(carveout));
  return function;
}

void Module::Unloader::operator()(CUmodule module) const { static_cast<void>(driver().cuModuleUnload(module)); }

Event::Event() {
  CUevent event = nullptr;
  CACHEPROBE_CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
  event_.reset(event);
}

void Event::record() const { CACHEPROBE_CUDA(cuEventRecord, event_.get(), nullptr); }

double Event::microseconds_since(const Event& start) const {
  float milliseconds = 0;
  CACHEPROBE_CUDA(cuEventElapsedTime, &milliseconds, start.event_.get(), event_.get());
  return 1000 * static_cast<double>(milliseconds);
}

void Event::Destroyer::operator()(CUevent event) const { static_cast<void>(driver().cuEventDestroy(event)); }

void launch_kernel(CUfunction function, Grid grid, void** arguments) {
  CACHEPROBE_CUDA(cuLaunchKernel, function, static_cast<unsigned>(grid.blocks), 1, 1,
                  static_cast<unsigned>(grid.threads), 1, 1, 0, nullptr, arguments, nullptr);
}

void synchronize() { CACHEPROBE_CUDA(cuStreamSynchronize, nullptr); }

}  // namespace cacheprobe
