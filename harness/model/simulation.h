#pragma once

#include <vector>

#include "model/machine.h"
#include "model/model.h"
#include "model/sample.h"

namespace cacheprobe::model {

// Runs the warps of each phase's sample through the caches, from L2 in `state`, and scales their counts up to the whole
// launch.
[[nodiscard]] Prediction simulate(const experiment::Point& point, const Machine& machine,
                                  const std::vector<Sample>& samples, CacheState state);

}  // namespace cacheprobe::model
