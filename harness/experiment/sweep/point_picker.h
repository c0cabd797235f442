#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "experiment/config/config.h"
#include "experiment/sweep/sweep.h"

namespace cacheprobe::experiment {

// Finds the points that `when` or `relative_to` picks. It indexes them by the values of each key that is asked about,
// so that a config with an expectation for each of its cases does not look at every point for each.
class PointPicker {
 public:
  // `sweep` must outlive it.
  PointPicker(const Config& config, const Sweep& sweep);

  // The indices in the sweep of the points that meet all the conditions, in order. Throws InputError.
  [[nodiscard]] std::vector<std::size_t> pick(const std::vector<Constraint>& conditions);

 private:
  using Places = std::vector<std::size_t>;
  using PlacesByValue = std::map<Value, Places>;
  // What a condition's values mean depends on the target.
  using Index = std::map<const Target*, PlacesByValue>;

  void check_case_names(const Constraint& condition) const;
  [[nodiscard]] const Index& index_of(const Constraint& condition);
  [[nodiscard]] std::vector<const Places*> groups_that_may_meet(const Constraint& condition);

  const Sweep& sweep_;
  std::set<std::string> cases_;
  std::map<std::string, Index> indexes_;
};

}  // namespace cacheprobe::experiment
