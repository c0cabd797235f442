#pragma once

#include "experiment/judge/evidence.h"
#include "experiment/sweep/plan.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

using Evidences = std::vector<std::vector<Evidence>>;  // For each point of each plan.

[[nodiscard]] Evidences empty_evidence(const std::vector<Plan>& plans);

// Names a point's kernel in a result; empty if it has none.
[[nodiscard]] std::string kernel_key(const KernelSet& kernels, const Point& point);

// Adds an experiment for each plan to `run`, which has its conditions.
void judge_plans(const std::vector<Plan>& plans, const KernelSet& kernels, Evidences& evidence, RunResult& run);

// The same for kernels that have been audited and no more.
void judge_audits(const std::vector<Plan>& plans, const KernelSet& kernels, RunResult& run);

}  // namespace cacheprobe::run
