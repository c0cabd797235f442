#pragma once

#include "results/compare/compare.h"

namespace cacheprobe::results {

// The amount of a change from a check that was decided to one that is not.
constexpr const char* no_longer_checked = "no longer checked";

// For a point that only one of the results has.
[[nodiscard]] Change unpaired_change(const PointPair& pair);

[[nodiscard]] Drift status_drift(const PointResult& before, const PointResult& after);

// Compares the three checks and the expectations one by one, since a point that failed or was skipped already has the
// same status after it fails or loses one more.
void add_check_changes(const PointResult& before, const PointResult& after, std::vector<Change>& changes);

// The accesses of the user's own code that have lost a policy or a cache hint. A binary has no PTX to be held to, and
// source can lose a hint by an edit, so it is the earlier build that shows what was asked for.
[[nodiscard]] std::vector<Change> lost_hints(const PointResult& before, const PointResult& after);

}  // namespace cacheprobe::results
