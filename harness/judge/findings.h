#pragma once

#include <vector>

#include "judge/result.h"

namespace cacheprobe {

// What a reader must know so as not to misread this point's numbers.
[[nodiscard]] std::vector<Finding> find_findings(const Point& point, const Target& target, const KernelAudit& audit,
                                                 const Metrics& metrics);

}  // namespace cacheprobe
