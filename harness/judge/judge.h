#pragma once

#include <vector>

#include "judge/evidence.h"
#include "judge/result.h"
#include "plan/plan.h"

namespace cacheprobe {

// Holds each point's witnesses against the plan and its metrics against the expectations, and adds the findings.
[[nodiscard]] std::vector<PointResult> judge_plan(const Plan& plan, const std::vector<Evidence>& evidence,
                                                  const Conditions& conditions);

}  // namespace cacheprobe
