#pragma once

#include "experiment/sweep/plan.h"

namespace cacheprobe::experiment {

// A whole CUDA program for one point, which opens with the commands to build and to profile it. `number` counts from
// 1, and can be left out of a plan with one point. Throws InputError.
[[nodiscard]] std::string export_point(const Plan& plan, std::optional<std::size_t> number,
                                       const std::string& file_name);

}  // namespace cacheprobe::experiment
