#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/result/expectation.h"
#include "core/result/metric_kinds.h"
#include "experiment/config/config.h"
#include "experiment/sweep/point_picker.h"
#include "experiment/sweep/sweep.h"

namespace cacheprobe::experiment {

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

}  // namespace cacheprobe::experiment
