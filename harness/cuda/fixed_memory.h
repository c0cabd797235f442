#pragma once

#include <memory>
#include <vector>

#include "cuda/handles.h"

namespace cacheprobe::cuda {

// Device memory at the addresses that another process had.
class FixedMemory {
 public:
  // Maps the pages of `mapped`, and keeps the other pages of `reserved` unmapped. Throws CudaError, which is
  // CUDA_ERROR_ALREADY_MAPPED if this process uses any of those addresses.
  FixedMemory(const std::vector<DeviceRange>& mapped, std::vector<DeviceRange> reserved);
  ~FixedMemory() = default;
  FixedMemory(const FixedMemory&) = delete;
  FixedMemory& operator=(const FixedMemory&) = delete;

 private:
  void reserve(const DeviceRange& span);
  void map(const DeviceRange& pages, const CUmemAllocationProp& kind);

  std::vector<std::shared_ptr<void>> reservations_;
  std::vector<std::shared_ptr<void>> mappings_;  // They end first.
};

}  // namespace cacheprobe::cuda
