#pragma once

#include <string>
#include <vector>

#include "core/result/metrics.h"

namespace cacheprobe::experiment {

// What the model makes of a trace. Every figure's source is the model, and the counts of L1's sectors are exact.
struct TracePrediction {
  Metrics whole = {};
  std::vector<Metrics> by_access = {};
  std::string sampling = {};  // How the hits were extrapolated, without a full stop; empty if they were not.
  bool omits_local_memory = false;
};

}  // namespace cacheprobe::experiment
