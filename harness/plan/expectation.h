#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "plan/metric.h"
#include "plan/point_picker.h"
#include "plan/sweep.h"

namespace cacheprobe {

// One thing that must hold at a point: a metric within bounds, or, for the metric "sass", one of some verdicts.
struct Expectation {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;
  std::vector<Verdict> verdicts;
  Location where;

  // With relative_to, the bounds are on the ratio to another point's metric.
  std::string relative_to = {};               // Which, for people.
  std::optional<std::size_t> reference = {};  // Its place in the plan; none if --set has left it out.
};

// By their places in the sweep. No list is empty.
using AskedOfPoints = std::map<std::size_t, std::vector<Expectation>>;

// A metric at a point is one check.
constexpr std::size_t most_checks = 2'000'000;

// Reads the entries of one config, and keeps what they have in common. Both arguments must outlive it.
class ExpectationReader {
 public:
  ExpectationReader(const Config& config, const Sweep& sweep);

  // Throws InputError.
  [[nodiscard]] AskedOfPoints read(const ExpectEntry& entry);

 private:
  // The points that a relative_to picks, by their values on the axes along which they differ.
  struct References {
    std::vector<std::string> axes;
    std::map<std::vector<Value>, std::size_t> places;
  };

  [[nodiscard]] References references_of(const ExpectEntry& entry);

  const Config& config_;
  const Sweep& sweep_;
  PointPicker picker_;
  std::set<std::string> phases_;
  std::map<std::string, References> references_;
  std::uint64_t checks_ = 0;
};

}  // namespace cacheprobe
