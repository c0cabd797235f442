#pragma once

#include <vector>

#include "core/result/result.h"
#include "experiment/judge/evidence.h"
#include "experiment/sweep/plan.h"

namespace cacheprobe::experiment {

[[nodiscard]] std::string unaudited_reason(const KernelAudit& audit);

// Checks point `index` against one of its expectations. `results` has the audit and the metrics of every point of the
// plan.
[[nodiscard]] CheckedExpectation check_expectation(const Expectation& expectation, const Plan& plan,
                                                   const std::vector<PointResult>& results, std::size_t index,
                                                   const Conditions& conditions);

// Compares a point that ran on a GPU with its plan: by its counters or its latency probe, and by its checksum.
[[nodiscard]] std::vector<CrossCheck> cross_checks_of(const Point& point, const Evidence& evidence, Method method);

}  // namespace cacheprobe::experiment
