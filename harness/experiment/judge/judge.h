#pragma once

#include <vector>

#include "core/result/result.h"
#include "experiment/judge/evidence.h"
#include "experiment/sweep/plan.h"

namespace cacheprobe::experiment {

// Holds each point's witnesses against the plan and its metrics against the expectations, and adds the findings.
[[nodiscard]] std::vector<PointResult> judge_plan(const Plan& plan, const std::vector<Evidence>& evidence,
                                                  const Conditions& conditions);

}  // namespace cacheprobe::experiment
