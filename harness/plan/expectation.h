#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "plan/metric.h"
#include "plan/point.h"

namespace cacheprobe {

// One thing that must hold at a point: a metric within bounds, or, for the metric "sass", one of some verdicts.
struct Expectation {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;
  std::vector<Verdict> verdicts;
  Location where;
};

// These throw InputError.
[[nodiscard]] std::vector<Expectation> read_checks(const ExpectEntry& entry, const Config& config,
                                                   const Target& target);
[[nodiscard]] std::vector<bool> picked_points(const ExpectEntry& entry, const std::vector<Point>& points,
                                              const Target& target);

}  // namespace cacheprobe
