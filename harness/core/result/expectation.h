#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/result/audit.h"
#include "core/support/error.h"

namespace cacheprobe::inline core {

// One thing that must hold at a point: a metric within bounds, or, for the metric "sass", one of some verdicts.
struct Expectation {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;
  std::vector<Verdict> verdicts;
  Location where;

  // With relative_to, the bounds are on the ratio to another point's metric.
  std::string relative_to = {};               // Describes that point for people.
  std::optional<std::size_t> reference = {};  // That point's index in the plan; none if --set has left it out.
};

}  // namespace cacheprobe::inline core
