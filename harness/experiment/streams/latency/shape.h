#pragma once

#include <cstdint>

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// Whether the sectors that a stream reads of a line are always read together, by one request. Then they hit or miss
// together, and one latency speaks for them all.
[[nodiscard]] bool owns_its_lines(const Stream& stream, const Launch& launch);

// Whether another stream of its phase uses its buffer.
[[nodiscard]] bool shares_within_phase(const Point& point, const Stream& stream);

// Into how many turns a probe's block splits its warps. One means that they run freely.
[[nodiscard]] std::uint64_t probe_turns(const Point& point);

// The blocks to launch a probe with. It needs more registers than the measured kernel, and in waves it would read only
// a part of the data at a time. So where fewer blocks make the very same accesses, it gets as many as run at once.
[[nodiscard]] std::uint64_t probe_blocks(const Point& point, std::uint64_t probe_resident_blocks);

// Loads like a stream's, under a launch like its own, that are known to be served by one level.
struct CalibrationPoints {
  Point l1;
  Point beyond_l1;  // DRAM serves it, or L2 once that has been primed.
};

[[nodiscard]] CalibrationPoints calibration_points(const Stream& stream, const Point& point);

}  // namespace cacheprobe::experiment
