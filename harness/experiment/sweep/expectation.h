#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/result/expectation.h"
#include "core/result/metric_kinds.h"
#include "experiment/config/config.h"
#include "experiment/sweep/point_picker.h"
#include "experiment/sweep/sweep.h"

namespace cacheprobe::experiment {

// The key is a point's index in the sweep. No list is empty.
using ExpectationsByPoint = std::map<std::size_t, std::vector<Expectation>>;

// The limit on expected metrics, summed over all points.
constexpr std::size_t most_checks = 2'000'000;

// Reads the [[expect]] tables of one config, and caches what they have in common. Both arguments must outlive it.
class ExpectationReader {
 public:
  ExpectationReader(const Config& config, const Sweep& sweep);

  // Throws InputError.
  [[nodiscard]] ExpectationsByPoint read(const ExpectEntry& entry);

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
