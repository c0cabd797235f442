#include "cuda/handles.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace cacheprobe::cuda {
namespace {

std::shared_ptr<CUctx_st> new_context(int device_index) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CACHEPROBE_CUDA(cuDeviceGet, &device, device_index);
  if (driver().cuDevicePrimaryCtxRetain == nullptr) {
    check_cuda(driver().create_context(&context, CU_CTX_MAP_HOST, device), "cuCtxCreate");
    return {context, [](CUcontext own) { static_cast<void>(driver().cuCtxDestroy(own)); }};
  }
  CACHEPROBE_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  return {context, [device](CUcontext) { static_cast<void>(driver().cuDevicePrimaryCtxRelease(device)); }};
}

}  // namespace

Context::Context(int device_index) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<CUctx_st>> open;
  const std::scoped_lock lock(mutex);
  context_ = open[device_index].lock();
  if (!context_) open[device_index] = context_ = new_context(device_index);
  make_current();
}

void Context::make_current() const { CACHEPROBE_CUDA(cuCtxSetCurrent, context_.get()); }

unsigned device_attribute(int device_index, CUdevice_attribute which) {
  CUdevice device = 0;
  int value = 0;
  CACHEPROBE_CUDA(cuDeviceGet, &device, device_index);
  CACHEPROBE_CUDA(cuDeviceGetAttribute, &value, which, device);
  return static_cast<unsigned>(value);
}

ContextLimit::ContextLimit(CUlimit limit, std::uint64_t value) : limit_(limit) {
  CACHEPROBE_CUDA(cuCtxGetLimit, &before_, limit);
  CACHEPROBE_CUDA(cuCtxSetLimit, limit, static_cast<std::size_t>(value));
}

std::uint64_t ContextLimit::granted() const {
  std::size_t value = 0;
  CACHEPROBE_CUDA(cuCtxGetLimit, &value, limit_);
  return value;
}

// NOLINTNEXTLINE(bugprone-exception-escape): driver() can throw only on its first use, and the constructor has used it.
ContextLimit::~ContextLimit() { static_cast<void>(driver().cuCtxSetLimit(limit_, before_)); }

DeviceMemory::DeviceMemory(std::uint64_t bytes, bool pinned) : bytes_(bytes), pinned_(pinned) {
  const auto size = static_cast<std::size_t>(bytes);
  if (size != bytes) throw CudaError(CUDA_ERROR_OUT_OF_MEMORY, "a 32-bit program cannot address that much memory");
  if (!pinned) {
    CACHEPROBE_CUDA(cuMemAlloc, &address_, size);
    allocation_ = {nullptr, [address = address_](void*) { static_cast<void>(driver().cuMemFree(address)); }};
    return;
  }
  void* host = nullptr;
  CACHEPROBE_CUDA(cuMemHostAlloc, &host, size, CU_MEMHOSTALLOC_DEVICEMAP);
  allocation_ = {host, [](void* own) { static_cast<void>(driver().cuMemFreeHost(own)); }};
  CACHEPROBE_CUDA(cuMemHostGetDevicePointer, &address_, host, 0);
}

void upload(std::uint64_t address, std::string_view bytes) {
  CACHEPROBE_CUDA(cuMemcpyHtoD, device_pointer(address), bytes.data(), bytes.size());
}

std::string download(const DeviceRange& range) {
  std::string bytes(range.bytes, '\0');
  CACHEPROBE_CUDA(cuMemcpyDtoH, bytes.data(), device_pointer(range.address), bytes.size());
  return bytes;
}

Module::Module(const std::string& cubin) {
  CUmodule module = nullptr;
  CACHEPROBE_CUDA(cuModuleLoadData, &module, cubin.data());
  module_ = {module, driver().cuModuleUnload};
}

CUfunction Module::function(const std::string& name, std::optional<std::uint64_t> carveout) const {
  CUfunction function = nullptr;
  CACHEPROBE_CUDA(cuModuleGetFunction, &function, module_.get(), name.c_str());
  if (driver().cuFuncSetAttribute != nullptr) {
    CACHEPROBE_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                    carveout ? static_cast<int>(*carveout) : CU_SHAREDMEM_CARVEOUT_DEFAULT);
  } else {
    // Kepler gives a quarter, a half or three quarters to shared memory.
    const CUfunc_cache half_or_more = carveout <= 50 ? CU_FUNC_CACHE_PREFER_EQUAL : CU_FUNC_CACHE_PREFER_SHARED;
    CACHEPROBE_CUDA(cuFuncSetCacheConfig, function, carveout <= 25 ? CU_FUNC_CACHE_PREFER_L1 : half_or_more);
  }
  return function;
}

std::optional<DeviceRange> Module::variable(const std::string& name) const try {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  CACHEPROBE_CUDA(cuModuleGetGlobal, &address, &bytes, module_.get(), name.c_str());
  return DeviceRange{address, bytes};
} catch (const CudaError& error) {
  if (error.code() != CUDA_ERROR_NOT_FOUND) throw;
  return std::nullopt;
}

Texture::Texture(const DeviceRange& range, unsigned texel_words) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_LINEAR;
  resource.res.linear.devPtr = device_pointer(range.address);
  resource.res.linear.format = CU_AD_FORMAT_UNSIGNED_INT32;
  resource.res.linear.numChannels = texel_words;
  resource.res.linear.sizeInBytes = range.bytes;
  CUDA_TEXTURE_DESC sampling{};
  sampling.flags = CU_TRSF_READ_AS_INTEGER;
  auto object = std::make_unique<CUtexObject>();
  CACHEPROBE_CUDA(cuTexObjectCreate, object.get(), &resource, &sampling, nullptr);
  object_ = {object.release(), [](CUtexObject* made) {
               const std::unique_ptr<CUtexObject> freed(made);
               driver().cuTexObjectDestroy(*made);
             }};
}

CUtensorMapL2promotion TensorShape::promotion() const {
  if (promotion_bytes == 64) return CU_TENSOR_MAP_L2_PROMOTION_L2_64B;
  if (promotion_bytes == 128) return CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  return promotion_bytes == 256 ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_NONE;
}

DeviceMemory make_tensor_map(std::uint64_t address, const TensorShape& shape) {
  constexpr unsigned word_bytes = 4;
  const std::array<cuuint64_t, 2> sizes{shape.pitch_bytes / word_bytes, shape.rows};
  const cuuint64_t pitch = shape.pitch_bytes;
  const std::array<cuuint32_t, 2> box{shape.box_bytes / word_bytes, shape.box_rows};
  const std::array<cuuint32_t, 2> element_steps{1, 1};
  CUtensorMap map{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes this device address as a pointer.
  void* const start = reinterpret_cast<void*>(device_pointer(address));
  CACHEPROBE_CUDA(cuTensorMapEncodeTiled, &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, start, sizes.data(), &pitch,
                  box.data(), element_steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                  shape.promotion(), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  DeviceMemory memory(sizeof map);
  CACHEPROBE_CUDA(cuMemcpyHtoD, device_pointer(memory.address()), &map, sizeof map);
  return memory;
}

Event::Event() {
  CUevent event = nullptr;
  CACHEPROBE_CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
  event_ = {event, driver().cuEventDestroy};
}

void Event::record() const { CACHEPROBE_CUDA(cuEventRecord, event_.get(), nullptr); }

double Event::microseconds_since(const Event& start) const {
  float milliseconds = 0;
  CACHEPROBE_CUDA(cuEventElapsedTime, &milliseconds, start.event_.get(), event_.get());
  return 1000 * static_cast<double>(milliseconds);
}

CUaccessPolicyWindow normal_window(std::uint64_t address, std::uint64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver wants a device's address as a pointer.
  return {.base_ptr = reinterpret_cast<void*>(static_cast<std::uintptr_t>(address)),
          .num_bytes = static_cast<std::size_t>(bytes),
          .hitRatio = 1,
          .hitProp = CU_ACCESS_PROPERTY_NORMAL,
          .missProp = CU_ACCESS_PROPERTY_NORMAL};
}

void launch_kernel(CUfunction function, const Grid& grid, std::vector<std::string> parameters) {
  std::vector<void*> pointers;
  pointers.reserve(parameters.size());
  for (std::string& bytes : parameters) pointers.push_back(bytes.data());
  launch_kernel(function, grid, pointers.data());
}

void launch_kernel(CUfunction function, const Grid& grid, void** arguments) {
  const auto [bx, by, bz] = grid.blocks;
  const auto [tx, ty, tz] = grid.threads;
  const auto shared = static_cast<unsigned>(grid.shared_bytes);
  // Where the driver cannot promise that the blocks are resident together, they still are on an idle GPU.
  if (!grid.window && !grid.cluster && (!grid.cooperative || driver().cuLaunchKernelEx == nullptr)) {
    CACHEPROBE_CUDA(cuLaunchKernel, function, bx, by, bz, tx, ty, tz, shared, nullptr, arguments, nullptr);
    return;
  }
  std::array<CUlaunchAttribute, 3> attributes{};
  unsigned count = 0;
  const auto attribute = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes.at(count).id = id;
    return attributes.at(count++).value;
  };
  attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = grid.cooperative ? 1 : 0;
  if (grid.window) attribute(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow = *grid.window;
  if (const auto& cluster = grid.cluster)
    attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster->x, cluster->y, cluster->z};
  const CUlaunchConfig config{bx, by, bz, tx, ty, tz, shared, nullptr, attributes.data(), count};
  CACHEPROBE_CUDA(cuLaunchKernelEx, &config, function, arguments, nullptr);
}

void synchronize() { check_cuda(driver().cuCtxSynchronize(), "cuCtxSynchronize"); }

}  // namespace cacheprobe::cuda
