#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/support/names.h"

namespace cacheprobe::inline core {

enum class Source { counter, latency, timer, plan, model, estimate };
constexpr auto spellings(Source /*unused*/) {
  return std::array{"counter", "latency", "timer", "plan", "model", "estimate"};
}

struct Metric {
  double value = 0;
  Source source = Source::plan;
  std::optional<double> min = {};  // Set where identical launches differed. From `latency`, bounds on the truth.
  std::optional<double> max = {};
  double uncertainty = 0;  // Half the interquartile range of the repeats, and of what was taken off them.

  // Only `import` sets these: the profiler's figures that the metric comes from, and the unit that the profiler gave.
  std::vector<std::string> from = {};
  std::string unit = {};
};

// A number that could not be had is absent, with the reason. It is never 0.
struct Metrics {
  std::map<std::string, Metric> values;
  std::map<std::string, std::string> absent;

  [[nodiscard]] const Metric* find(const std::string& name) const { return find_mapped(values, name); }

  // A copy with `prefix` before every name.
  [[nodiscard]] Metrics under(const std::string& prefix) const {
    Metrics renamed;
    for (const auto& [name, metric] : values) renamed.values[prefix + name] = metric;
    for (const auto& [name, reason] : absent) renamed.absent[prefix + name] = reason;
    return renamed;
  }

  // A value replaces an earlier one. A reason does not.
  void merge(const Metrics& other) {
    for (const auto& [name, metric] : other.values) values[name] = metric;
    absent.insert(other.absent.begin(), other.absent.end());
    std::erase_if(absent, [&](const auto& entry) { return values.contains(entry.first); });
  }
};

// The driver API documents its events as good to about this.
constexpr double timer_resolution_us = 0.5;

// The median of the samples, with their range.
[[nodiscard]] Metric summarise(const std::vector<double>& samples, Source source, double uncertainty = 0);

}  // namespace cacheprobe::inline core
