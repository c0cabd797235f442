#pragma once

#include "results/compare/changes.h"

namespace cacheprobe::results {

// The amount of a change from a check that was decided to one that is not.
constexpr const char* no_longer_checked = "no longer checked";

// For a point that only one of the results has.
[[nodiscard]] Change unpaired_change(const PointPair& pair);

[[nodiscard]] Drift status_drift(const PointResult& before, const PointResult& after);

// Compares the three checks and the expectations one by one, since a point that failed or was skipped already has the
// same status after it fails or loses one more.
void add_check_changes(const PointResult& before, const PointResult& after, std::vector<Change>& changes);

}  // namespace cacheprobe::results
