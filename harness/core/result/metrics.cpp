#include "core/result/metrics.h"

#include <cmath>

#include "core/result/metric_kinds.h"
#include "core/support/number_text.h"
#include "core/support/statistics.h"
#include "core/support/text.h"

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

std::string metric_text(std::string_view metric, double value) {
  switch (unit_of(metric)) {
    case Unit::rate:
      return formatted("{:.5g}%", 100 * value);
    case Unit::bytes:
      return bytes_text(value);
    default:
      return value == std::floor(value) || std::abs(value) >= 10'000 ? count_text(value) : formatted("{:.5g}", value);
  }
}

}  // namespace cacheprobe::inline core
