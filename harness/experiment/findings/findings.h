#pragma once

#include <string>
#include <vector>

#include "core/result/audit.h"
#include "core/result/finding.h"
#include "core/result/metrics.h"
#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {

// One point, as the findings see it. It has no config or case name, so a rule can depend only on what was run.
struct Observation {
  std::size_t index;  // The point's place in its plan.
  const Point& point;
  const KernelAudit& audit;
  const Metrics& metrics;
  const std::vector<Traffic>& traffic;  // Empty when only the audit was asked for.
  std::vector<Finding>& findings;

  void add(Finding finding) const { findings.push_back(std::move(finding)); }
  // A finding whose topic is its id.
  void add_weighted(const char* id, double weight, std::string text) const { add({id, std::move(text), id, weight}); }
};

// `observations` are the points of one plan, in order. `counters` are the extra counters that its config asks for.
void add_findings(const std::vector<Observation>& observations, const std::vector<std::string>& axes,
                  const std::vector<std::string>& counters);

}  // namespace cacheprobe::experiment
