#pragma once

#include <vector>

#include "core/result/result.h"
#include "experiment/judge/evidence.h"
#include "experiment/sweep/plan.h"

namespace cacheprobe::experiment {

// Checks each point's audit, counters and checksum against the plan and its metrics against the expectations, and adds
// findings.
[[nodiscard]] std::vector<PointResult> judge_plan(const Plan& plan, const std::vector<Evidence>& evidence,
                                                  const Conditions& conditions);

}  // namespace cacheprobe::experiment
