#pragma once

#include <string>

#include "results/import/profile.h"

namespace cacheprobe::results {

// Whether the profiler's figure of that name is a hit rate, in percent.
[[nodiscard]] bool is_profiled_hit_rate(const std::string& name, const ProfiledValue& figure);

// Whether it was above 100%, in the mean or in any launch.
[[nodiscard]] bool exceeds_100_percent(const ProfiledValue& rate);

// A summary's rate is the mean of its launches' rates, however little some of them read. That is the share of all
// sectors that hit only if the rates, or the launches' sizes, are about equal.
enum class MeanOfRates { sound, of_unknown_sizes, of_unequal_sizes };
[[nodiscard]] MeanOfRates judge_mean_of_rates(const ProfiledKernel& kernel, const std::string& rate);

}  // namespace cacheprobe::results
