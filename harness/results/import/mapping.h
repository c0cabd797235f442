#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/result/finding.h"
#include "core/result/metrics.h"
#include "results/import/profile.h"

namespace cacheprobe::results {

struct MappedMetrics {
  // Ours where a figure means the same, the rest of ours as absent, and every figure under its own name.
  Metrics metrics;
  std::map<std::string, std::vector<std::string>> origins;  // The figures that each of ours comes from.
  std::map<std::string, double> impossible_rates;           // In percent: those of ours that the counts put above 100.
};

// No background traffic is taken off: a profile has no launch to measure it by.
[[nodiscard]] MappedMetrics map_metrics(const ProfiledKernel& kernel, ProfilerTool tool);

// Findings on how not to misread a profiler's figures. `mapped` is what they were mapped to.
[[nodiscard]] std::vector<Finding> profile_findings(const ProfiledKernel& kernel, const MappedMetrics& mapped);

// Whether a profiler's hit rate was above 100%, in the mean or in any launch.
[[nodiscard]] bool exceeds_100_percent(const ProfiledValue& rate);

// A summary's rate is the mean of its launches' rates, however little some of them read. That is the share of all
// sectors that hit only if the rates, or the launches' sizes, are about equal.
enum class MeanOfRates { sound, of_unknown_sizes, of_unequal_sizes };
[[nodiscard]] MeanOfRates judge_mean_of_rates(const ProfiledKernel& kernel, const std::string& rate);

}  // namespace cacheprobe::results
