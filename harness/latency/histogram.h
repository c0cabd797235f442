#pragma once

#include <cstddef>

#include "ptx/arguments.h"

namespace cacheprobe {

// The sectors whose loads fell in this bin or a later one.
[[nodiscard]] double sectors_from(const ptx::Timings& timings, std::size_t bin);

// The least latency of the bin that holds the middle sector.
[[nodiscard]] double median_cycles(const ptx::Timings& timings);

// Where the latencies of one level end and those of the next begin.
struct Threshold {
  std::size_t bin = 0;       // The first of the slower level.
  double fast_mistaken = 0;  // The share of the faster level's calibration that falls on the wrong side.
  double slow_mistaken = 0;

  [[nodiscard]] bool separates() const { return fast_mistaken + slow_mistaken < 0.1; }
};

// From loads that are known to be served by each level.
[[nodiscard]] Threshold find_threshold(const ptx::Timings& fast, const ptx::Timings& slow);

// A best estimate, and bounds that the truth lies within.
struct Bounded {
  double low = 0;
  double value = 0;
  double high = 0;

  Bounded& operator+=(const Bounded& other) {
    low += other.low;
    value += other.value;
    high += other.high;
    return *this;
  }
};

// The sectors that were served by a level slower than the threshold.
[[nodiscard]] Bounded slower_sectors(const ptx::Timings& timings, const Threshold& threshold);

}  // namespace cacheprobe
