#pragma once

#include <string>
#include <vector>

#include "audit/audit.h"
#include "measure/metrics.h"
#include "plan/point.h"
#include "plan/traffic.h"

namespace cacheprobe {

// A plain sentence on why a point's numbers are what they are, or on how not to misread them.
struct Finding {
  std::string id;
  std::string text;

  // Findings of one topic differ in their numbers alone, so a report may show only the weightiest. Empty for none.
  std::string topic = {};
  double weight = 0;
};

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

}  // namespace cacheprobe
