#include "cuda/fixed_memory.h"

#include <algorithm>

#include "core/support/sizes.h"

namespace cacheprobe::cuda {
namespace {

// The driver grants a wish for an address only if it is for whole pieces of this size.
constexpr std::uint64_t reservation_bytes = 32 * mib;

// The ranges widened to multiples of `step`, and joined where they then meet.
std::vector<DeviceRange> in_steps_of(std::uint64_t step, std::vector<DeviceRange> ranges) {
  std::ranges::sort(ranges, {}, &DeviceRange::address);
  std::vector<DeviceRange> joined;
  for (const DeviceRange& range : ranges) {
    const std::uint64_t begin = range.address / step * step;
    const std::uint64_t end = (range.address + range.bytes + step - 1) / step * step;
    if (joined.empty() || begin > joined.back().address + joined.back().bytes) joined.push_back({begin, 0});
    joined.back().bytes = std::max(joined.back().bytes, static_cast<std::size_t>(end - joined.back().address));
  }
  return joined;
}

}  // namespace

FixedMemory::FixedMemory(const std::vector<DeviceRange>& mapped, std::vector<DeviceRange> reserved) {
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CACHEPROBE_CUDA(cuCtxGetDevice, &kind.location.id);
  std::size_t page = 0;
  CACHEPROBE_CUDA(cuMemGetAllocationGranularity, &page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  reserved.insert(reserved.end(), mapped.begin(), mapped.end());
  for (const DeviceRange& span : in_steps_of(reservation_bytes, std::move(reserved))) reserve(span);
  for (const DeviceRange& pages : in_steps_of(page, mapped)) map(pages, kind);
}

void FixedMemory::reserve(const DeviceRange& span) {
  CUdeviceptr address = 0;
  CACHEPROBE_CUDA(cuMemAddressReserve, &address, span.bytes, 0, device_pointer(span.address), 0);
  reservations_.emplace_back(
      nullptr, [address, span](void*) { static_cast<void>(driver().cuMemAddressFree(address, span.bytes)); });
  if (address != span.address) throw CudaError(CUDA_ERROR_ALREADY_MAPPED, "the address is taken");
}

void FixedMemory::map(const DeviceRange& pages, const CUmemAllocationProp& kind) {
  const CUdeviceptr address = device_pointer(pages.address);
  CUmemGenericAllocationHandle handle = 0;
  CACHEPROBE_CUDA(cuMemCreate, &handle, pages.bytes, &kind, 0);
  // Memory that is mapped outlives its handle.
  const std::shared_ptr<void> created(nullptr, [handle](void*) { static_cast<void>(driver().cuMemRelease(handle)); });
  CACHEPROBE_CUDA(cuMemMap, address, pages.bytes, 0, handle, 0);
  mappings_.emplace_back(nullptr,
                         [address, pages](void*) { static_cast<void>(driver().cuMemUnmap(address, pages.bytes)); });
  const CUmemAccessDesc access{.location = kind.location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CACHEPROBE_CUDA(cuMemSetAccess, address, pages.bytes, &access, 1);
}

}  // namespace cacheprobe::cuda
