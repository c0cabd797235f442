#pragma once

#include <vector>

#include "experiment/streams/point.h"
#include "run/tune/candidates.h"

namespace cacheprobe::run {

// One for each stream of the point.
[[nodiscard]] std::vector<TunableAccess> tunable_accesses(const experiment::Point& point);

[[nodiscard]] experiment::Point with_policies(experiment::Point point, const Assignment& policies);

}  // namespace cacheprobe::run
