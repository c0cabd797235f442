#pragma once

#include <map>
#include <string>
#include <vector>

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

}  // namespace cacheprobe::results
