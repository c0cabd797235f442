#pragma once

#include <string>
#include <vector>

#include "code/audit/audit.h"
#include "core/result/finding.h"
#include "core/result/metrics.h"
#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {

// One point, as the findings see it. Nothing here has a name that a user chose, but for the streams'.
struct Observation {
  std::size_t index;  // In its plan.
  const Point& point;
  const KernelAudit& audit;
  const Metrics& metrics;
  const std::vector<Traffic>& traffic;  // Empty when only the audit was asked for.
  std::vector<Finding>& findings;
};

// `observations` are of one plan, in order; `counters` are its further ones.
void add_findings(const std::vector<Observation>& observations, const std::vector<std::string>& axes,
                  const std::vector<std::string>& counters);

}  // namespace cacheprobe::experiment
