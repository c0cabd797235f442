#include "core/result/metrics.h"

#include "core/support/statistics.h"

namespace cacheprobe::inline core {

Metric summarise(const std::vector<double>& samples, Source source, double uncertainty) {
  Metric metric{
      .value = median(samples), .source = source, .uncertainty = uncertainty + interquartile_range(samples) / 2};
  const auto [least, most] = std::minmax_element(samples.begin(), samples.end());
  if (*least != *most) {
    metric.min = *least;
    metric.max = *most;
  }
  return metric;
}

}  // namespace cacheprobe::inline core
