#include "model/model.h"

#include "model/simulation.h"
#include "plan/traffic.h"

namespace cacheprobe {
namespace {

// A warm L2 is an empty one after a first launch, which the simulation makes.
CacheState first_state(CacheState asked, const Target& target) {
  if (asked == CacheState::full || asked == CacheState::dirty) return asked;
  return target.can_empty_l2() ? CacheState::cold : CacheState::full;
}

// A sample gives rates. How many sectors the whole launch asks for is known exactly.
void scale_to_plan(Prediction& prediction, const Point& point) {
  const std::vector<Traffic> planned = TrafficCounter().count(point);
  for (std::size_t i = 0; i < planned.size(); ++i) {
    StreamPrediction& stream = prediction.streams[i];
    if (stream.l1_sectors == 0) continue;
    const auto sectors = static_cast<double>(planned[i].sectors);
    const auto scaled = [&](double count) { return count / stream.l1_sectors * sectors; };
    stream = {sectors, scaled(stream.l1_hits), scaled(stream.l2_read_sectors), scaled(stream.l2_hits)};
  }
}

}  // namespace

Prediction predict(const Point& point, const Target& target) { return predict(point, target, model::default_budget); }

Prediction predict(const Point& point, const Target& target, std::uint64_t budget) {
  const model::Machine machine = model::make_machine(point, target);
  const model::Sample sample = model::choose_sample(point, machine, budget);
  Prediction prediction = model::simulate(point, machine, sample, first_state(point.launch.cache, target));
  if (sample.cut()) scale_to_plan(prediction, point);
  prediction.sampling = sample.description();
  return prediction;
}

}  // namespace cacheprobe
