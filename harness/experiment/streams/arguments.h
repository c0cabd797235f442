#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "experiment/streams/kernel.h"
#include "measuring/launchable.h"
#include "ptx/extended.h"

namespace cacheprobe::experiment {

using measuring::Extent;

// Where a stream's memory is on the device.
struct StreamPlace {
  std::uint64_t buffer = 0;
  std::uint64_t table = 0;   // The address of its table of indices, if it has one.
  std::uint64_t handle = 0;  // Its texture object, or the address of its tensor map.
};

// Where a launch reads and writes on the device.
struct Placement {
  std::vector<StreamPlace> streams;
  std::uint64_t report_address = 0;
  std::uint64_t timings_address = 0;
  bool sums = false;        // The kernel adds up what it loads, for the checksum.
  std::uint64_t turns = 1;  // See probe_turns().
};

// The bytes of ptx::Arguments, or for an extended kernel of ptx::ExtendedArguments.
[[nodiscard]] std::vector<std::byte> pack_arguments(const Point& point, const Kernel& kernel, Extent extent,
                                                    const Placement& placement);

[[nodiscard]] constexpr std::size_t stream_arguments_offset(std::size_t phases, std::size_t stream) {
  return phases * sizeof(ptx::Control) + stream * sizeof(ptx::StreamArguments);
}

[[nodiscard]] inline std::size_t extension_offset(const Kernel& kernel, std::size_t stream) {
  return stream_arguments_offset(kernel.phases, kernel.accesses.size()) + stream * sizeof(ptx::Extension);
}

}  // namespace cacheprobe::experiment
