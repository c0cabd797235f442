#include "experiment/judge/prediction.h"

#include <cmath>

namespace cacheprobe::experiment {
namespace {

void add_rates(Metrics& metrics, const std::string& prefix, const model::StreamPrediction& counts) {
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

Metrics model_metrics(const Point& point, const model::Prediction& prediction) {
  Metrics metrics;
  const auto add_part = [&](const Workload& part, const std::string& prefix) {
    model::StreamPrediction total;
    for (const Stream& stream : part.streams) total += prediction.streams.at(stream.index);
    add_rates(metrics, prefix, total);
    metrics.values[prefix + "dram_read_bytes"] = {std::round(total.dram_read_bytes), Source::model};
    metrics.values[prefix + "dram_write_bytes"] = {std::round(total.dram_write_bytes), Source::model};
  };
  add_part(point, "");
  const std::vector<Phase> phases = point.phases();
  for (const Phase& phase : phases) {
    if (phases.size() > 1) add_part(phase, phase.name() + ".");
  }
  for (const Stream& stream : point.streams) add_rates(metrics, stream.name + ".", prediction.streams.at(stream.index));
  return metrics;
}

}  // namespace cacheprobe::experiment
