#pragma once

#include "results/compare/changes.h"

namespace cacheprobe::results {

// The accesses of the user's own code that have lost a policy or a cache hint. A binary has no PTX to be held to, and
// source can lose a hint by an edit, so it is the earlier build that shows what was asked for.
[[nodiscard]] std::vector<Change> lost_hints(const PointResult& before, const PointResult& after);

}  // namespace cacheprobe::results
