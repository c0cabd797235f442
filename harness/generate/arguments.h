#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "generate/kernel.h"
#include "ptx/arguments.h"

namespace cacheprobe {

// Where a launch reads and writes on the device.
struct Placement {
  std::vector<std::uint64_t> buffers;  // One for each stream.
  std::uint64_t checksum_address = 0;
  std::uint64_t timings_address = 0;
  bool sums = false;
  std::uint64_t turns = 1;
};

// The bytes of ptx::Arguments, for a launch that stops after `passes` passes, warm-up included.
[[nodiscard]] std::vector<std::byte> pack_arguments(const Point& point, const Kernel& kernel, std::uint64_t passes,
                                                    const Placement& placement);

[[nodiscard]] constexpr std::size_t stream_arguments_offset(std::size_t stream) {
  return sizeof(ptx::Control) + stream * sizeof(ptx::StreamArguments);
}

}  // namespace cacheprobe
