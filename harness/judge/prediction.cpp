#include "judge/prediction.h"

#include <cmath>

namespace cacheprobe {
namespace {

void add_rates(Metrics& metrics, const std::string& prefix, const StreamPrediction& counts) {
  if (counts.l1_sectors == 0) return;
  metrics.values[prefix + "l1_hit_rate"] = {counts.l1_hits / counts.l1_sectors, Source::model};
  metrics.values[prefix + "l2_read_sectors"] = {std::round(counts.l2_read_sectors), Source::model};
  if (counts.l2_read_sectors > 0) {
    metrics.values[prefix + "l2_hit_rate"] = {counts.l2_hits / counts.l2_read_sectors, Source::model};
  } else {
    metrics.absent[prefix + "l2_hit_rate"] = "no load reached L2";
  }
}

}  // namespace

Metrics model_metrics(const Point& point, const Prediction& prediction) {
  Metrics metrics;
  StreamPrediction total;
  for (std::size_t i = 0; i < prediction.streams.size(); ++i) {
    const StreamPrediction& stream = prediction.streams[i];
    add_rates(metrics, point.streams[i].name + ".", stream);
    total = {total.l1_sectors + stream.l1_sectors, total.l1_hits + stream.l1_hits,
             total.l2_read_sectors + stream.l2_read_sectors, total.l2_hits + stream.l2_hits};
  }
  add_rates(metrics, "", total);
  metrics.values["dram_read_bytes"] = {std::round(prediction.dram_read_bytes), Source::model};
  metrics.values["dram_write_bytes"] = {std::round(prediction.dram_write_bytes), Source::model};
  return metrics;
}

}  // namespace cacheprobe
