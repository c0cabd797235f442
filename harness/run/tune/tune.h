#pragma once

#include <vector>

#include "run/pipeline/run.h"

namespace cacheprobe::run {

// The points of a plan to tune: of those that differ in their policies alone, the first. Throws InputError.
[[nodiscard]] std::vector<Point> baselines_of(const Plan& plan);

// An experiment for each search, with its baseline and any winner measured in full. Throws InputError, and Unavailable
// without a GPU.
[[nodiscard]] RunResult tune_config(const Config& config, RunOptions options);

}  // namespace cacheprobe::run
