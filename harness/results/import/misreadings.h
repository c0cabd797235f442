#pragma once

#include <vector>

#include "core/result/finding.h"
#include "results/import/mapping.h"

namespace cacheprobe::results {

// Findings on how not to misread a profiler's figures. `mapped` is what they were mapped to.
[[nodiscard]] std::vector<Finding> profile_findings(const ProfiledKernel& kernel, const MappedMetrics& mapped);

}  // namespace cacheprobe::results
