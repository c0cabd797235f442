#pragma once

#include <vector>

#include "findings/findings.h"
#include "import/mapping.h"

namespace cacheprobe {

// Findings on how not to misread a profiler's figures. `mapped` is what they were mapped to.
[[nodiscard]] std::vector<Finding> profile_findings(const ProfiledKernel& kernel, const MappedMetrics& mapped);

}  // namespace cacheprobe
