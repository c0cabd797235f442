#pragma once

#include <vector>

#include "core/result/result.h"
#include "experiment/judge/evidence.h"

namespace cacheprobe::experiment {

// Compares a point that ran on a GPU with its plan: by its counters or its latency probe, and by its checksum.
[[nodiscard]] std::vector<CrossCheck> cross_checks_of(const Point& point, const Evidence& evidence, Method method);

}  // namespace cacheprobe::experiment
