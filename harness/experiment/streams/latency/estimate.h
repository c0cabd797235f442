#pragma once

#include <vector>

#include "core/result/metrics.h"
#include "experiment/streams/latency/histogram.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

struct Calibration {
  Boundary past_l1;
  Boundary past_l2;
};

// A reason that begins with this is a limit of timing, which counters would not have.
constexpr const char* timing_cannot = "timing cannot";

// What the latency probe of a point showed.
struct ProbeReadings {
  std::vector<std::vector<ptx::Timings>> launches = {};  // For each, the timings of each stream.
  std::vector<Calibration> calibrations = {};            // For each stream; unused where it stores.
  bool waves_differ = false;  // The probe's blocks ran in other waves than the measured kernel's do.
};

// Hit rates for the launch, each phase and each stream. Each has the probe's own figure as its value, and as its min
// and max the bounds for the measured kernel: the probe keeps its accesses but not their order in time.
[[nodiscard]] Metrics latency_metrics(const Point& point, const ProbeReadings& readings);

// What a probe says of its point.
struct ProbeResult {
  Metrics metrics = {};
  std::string unavailable = {};   // Why there are no rates, where that is no fault.
  std::string disagreement = {};  // How the probe's own sector count or checksum differs from the plan's.
  bool narrowed_by_model = false;
};

}  // namespace cacheprobe::experiment
