#include "measuring/bulk_reads.h"

#include <algorithm>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "measuring/by_window.h"

namespace cacheprobe::measuring {
namespace {

void reach_to(Metric& metric, double low, double high) {
  metric.uncertainty = std::max({metric.uncertainty, metric.value - low, high - metric.value});
  if (metric.min) metric.min = std::min(*metric.min, low);
  if (metric.max) metric.max = std::max(*metric.max, high);
}

}  // namespace

void allow_for_bulk_reads(const Metrics& whole, std::vector<Metrics>& buffers) {
  const Metric* bulk = whole.find("bulk_read_bytes");
  if (bulk == nullptr || bulk->value == 0) return;
  const double unseen = bulk->value / sector_bytes;
  for (Metrics& metrics : buffers) {
    if (metrics.find("l2_read_sectors") == nullptr) continue;
    const double seen = metrics.values.at("l2_read_sectors").value;
    for (const std::string name : buffer_metrics) {
      const auto found = metrics.values.find(name);
      if (seen < unseen) {
        metrics.values.erase(name);
        metrics.absent[name] = formatted("a window does not tag bulk copies, and the {} that they read may be of it",
                                         bytes_text(bulk->value));
      } else if (found != metrics.values.end() && name == "l2_hit_rate") {
        const double hits = found->second.value * seen;
        reach_to(found->second, hits / (seen + unseen), (hits + unseen) / (seen + unseen));
      } else if (found != metrics.values.end()) {
        Metric& count = found->second;
        reach_to(count, count.value, count.value + (name == "l2_miss_bytes" ? bulk->value : unseen));
      }
    }
  }
}

}  // namespace cacheprobe::measuring
