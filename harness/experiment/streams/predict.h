#pragma once

#include <vector>

#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"
#include "model/launch.h"
#include "model/model.h"

namespace cacheprobe::experiment {

// The point as the model's input. Both functions throw Unavailable for a point that the model cannot describe.
[[nodiscard]] model::LaunchDescription describe_launch(const Point& point);

// `planned` is the exact traffic of each stream.
[[nodiscard]] model::Prediction predict_point(const Point& point, const std::vector<Traffic>& planned,
                                              std::uint64_t budget = model::default_budget);

// Where the model takes a buffer to lie.
[[nodiscard]] std::uint64_t modelled_address(std::uint64_t buffer);

// Describes a phase to the model, with a source that works out each warp's requests from the streams' patterns.
// `behaviours` has an entry for each stream of the point.
[[nodiscard]] model::PhaseDescription describe_phase(const Point& point, const Phase& phase,
                                                     const std::vector<model::CacheBehaviour>& behaviours);

}  // namespace cacheprobe::experiment
