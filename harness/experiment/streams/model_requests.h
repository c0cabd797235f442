#pragma once

#include <cstdint>
#include <vector>

#include "experiment/streams/point.h"
#include "model/launch.h"

namespace cacheprobe::experiment {

// Where the model takes a buffer to lie.
[[nodiscard]] std::uint64_t modelled_address(std::uint64_t buffer);

// Describes a phase to the model, with a source that works out each warp's requests from the streams' patterns.
// `behaviours` has an entry for each stream of the point.
[[nodiscard]] model::PhaseDescription describe_phase(const Point& point, const Phase& phase,
                                                     const std::vector<model::CacheBehaviour>& behaviours);

}  // namespace cacheprobe::experiment
