#pragma once

#include <cstdint>
#include <vector>

#include "latency/histogram.h"
#include "measure/metrics.h"
#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe {

struct Calibration {
  Boundary past_l1;
  Boundary past_l2;
};

// What the timed twin of a point showed.
struct TwinReadings {
  std::vector<std::vector<ptx::Timings>> launches;  // For each, the timings of each stream.
  std::vector<Calibration> calibrations;            // For each stream; unused where it stores.
  bool waves_differ = false;  // The twin's blocks ran in other waves than the measured kernel's do.
};

// Hit rates for the launch, each phase and each stream. Each has the twin's own figure as its value, and as its min and
// max the bounds for the measured kernel: the twin keeps its accesses but not their order in time.
[[nodiscard]] Metrics latency_metrics(const Point& point, const TwinReadings& readings);

// What a twin says of its point.
struct TwinResult {
  Metrics metrics;
  std::string unavailable;   // Why there are no rates, where that is no fault.
  std::string disagreement;  // How the twin's own sector count or checksum differs from the plan's.
};

}  // namespace cacheprobe
