#pragma once

#include <algorithm>
#include <vector>

namespace cacheprobe::inline core {

// Interpolates between neighbours. `samples` must not be empty.
[[nodiscard]] inline double quantile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  const double place = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const std::size_t above = std::min(below + 1, samples.size() - 1);
  return samples.at(below) + (place - static_cast<double>(below)) * (samples.at(above) - samples.at(below));
}

[[nodiscard]] inline double median(const std::vector<double>& samples) { return quantile(samples, 0.5); }

[[nodiscard]] inline double interquartile_range(const std::vector<double>& samples) {
  return quantile(samples, 0.75) - quantile(samples, 0.25);
}

}  // namespace cacheprobe::inline core
