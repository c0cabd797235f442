#pragma once

#include <array>
#include <cstdint>

#include "core/target/target.h"
#include "cuda/handles.h"

namespace cacheprobe::measuring {

// Two contents that differ in any bit have the same digest with a chance of about 2^-128. The first half is their
// memory_digest().
using Digest = std::array<std::uint64_t, 2>;

// Throws Unavailable without NVRTC.
[[nodiscard]] std::string digest_cubin(int arch);

// Digests memory on the GPU, which is a hundred times as fast as copying it to the host.
class MemoryDigester {
 public:
  MemoryDigester(const Target& target, const std::string& cubin);
  explicit MemoryDigester(const Target& target) : MemoryDigester(target, digest_cubin(target.arch)) {}

  // The range starts at a multiple of 8 bytes. `offset` is as for memory_digest(). It waits for earlier work.
  [[nodiscard]] Digest of(const cuda::DeviceRange& range, std::uint64_t offset = 0) const;

 private:
  cuda::Module module_;
  cuda::Grid grid_;
  cuda::DeviceMemory sums_;
};

}  // namespace cacheprobe::measuring
