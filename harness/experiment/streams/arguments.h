#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "experiment/streams/kernel.h"
#include "ptx/arguments.h"

namespace cacheprobe::experiment {

// Where a stream's memory is on the device.
struct StreamPlace {
  std::uint64_t buffer = 0;
  std::uint64_t table = 0;  // Of its indices.
};

// Where a launch reads and writes on the device.
struct Placement {
  std::vector<StreamPlace> streams;
  std::uint64_t report_address = 0;
  std::uint64_t timings_address = 0;
  bool sums = false;
  std::uint64_t turns = 1;
};

// How much of its kernel a launch runs. What a measurement should leave out is measured by a shorter launch and taken
// off.
struct Extent {
  std::size_t phases = most_streams;  // With 0, it stops after any warm-up.
  bool idle = false;                  // One block that makes no access: the cost of a launch.

  static const Extent whole;
  static const Extent warmup;
  static const Extent nothing;
};
inline const Extent Extent::whole{};
inline const Extent Extent::warmup{0};
inline const Extent Extent::nothing{0, true};

// The bytes of ptx::Arguments.
[[nodiscard]] std::vector<std::byte> pack_arguments(const Point& point, const Kernel& kernel, Extent extent,
                                                    const Placement& placement);

[[nodiscard]] constexpr std::size_t stream_arguments_offset(std::size_t phases, std::size_t stream) {
  return phases * sizeof(ptx::Control) + stream * sizeof(ptx::StreamArguments);
}

}  // namespace cacheprobe::experiment
