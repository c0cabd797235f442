// The points of configs, one at a time.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace cacheprobe {

struct ConfigPoint {
  std::string file;
  std::size_t number = 0;  // As in the table, from 1.
  std::string name;        // Letters, digits and underscores: "policies_3_cg".
};

// Of one config, or of each *.toml in a folder. A config with a mistake, or a folder with none, gives one point whose
// status is "error".
[[nodiscard]] std::vector<ConfigPoint> config_points(const std::string& path);

struct PointReport {
  // Why it cannot be measured on this machine; empty if it was.
  std::string unavailable;
  // "pass", "fail" or another of the manual's statuses. A check that could not be made is a "fail", unless it needs
  // counters that this machine refuses.
  std::string status;
  // The reasons and the metrics, for people.
  std::string text;
};

// Measures the point's whole config the first time, since expectations can compare points.
[[nodiscard]] PointReport run_point(const ConfigPoint& point);

}  // namespace cacheprobe
#pragma GCC visibility pop
