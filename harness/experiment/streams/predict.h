#pragma once

#include <vector>

#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"
#include "model/model.h"

namespace cacheprobe::experiment {

// The point as the model's input. Both functions throw Unavailable for a point that the model cannot describe.
[[nodiscard]] model::LaunchDescription describe_launch(const Point& point);

// `planned` is the exact traffic of each stream.
[[nodiscard]] model::Prediction predict_point(const Point& point, const std::vector<Traffic>& planned,
                                              std::uint64_t budget = model::default_budget);

}  // namespace cacheprobe::experiment
