#pragma once

#include <array>

#include "ptx/arguments.h"

namespace cacheprobe::experiment {

[[nodiscard]] double total_sectors(const ptx::Timings& timings);

// The least latency of the bin that holds the middle sector.
[[nodiscard]] double median_cycles(const ptx::Timings& timings);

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

// Tells the loads that one level served from those that went past it, having seen loads of each kind.
//
// The far partition of L2 overlaps DRAM, so a threshold alone is wrong by several points. Loads in the overlap are
// shared out in the proportions that best explain the whole histogram.
class Boundary {
 public:
  Boundary() = default;
  Boundary(const ptx::Timings& fast, const ptx::Timings& slow);

  [[nodiscard]] bool separates() const { return overlap_ < 0.2; }
  [[nodiscard]] Bounded slower_sectors(const ptx::Timings& timings) const;

 private:
  using Shape = std::array<double, ptx::latency_bins>;

  [[nodiscard]] double estimate(const ptx::Timings& timings, int shift) const;

  // The faster level has two shapes, since a launch may have any mix of near and far hits.
  enum Part { near, far, beyond };
  std::array<Shape, 3> shapes_{};
  double overlap_ = 0;  // The shares of fast and of slow loads that the best threshold gets wrong, added.
};

}  // namespace cacheprobe::experiment
