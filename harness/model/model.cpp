#include "model/model.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "experiment/streams/window.h"
#include "model/simulation.h"

namespace cacheprobe::model {
namespace {

// A warm L2 is an empty one after a first launch, which the simulation makes.
CacheState first_state(CacheState asked, const Target& target) {
  if (asked == CacheState::full || asked == CacheState::dirty) return asked;
  return target.can_empty_l2() ? CacheState::cold : CacheState::full;
}

// A sample gives rates. How many sectors the whole launch asks for is known exactly.
void scale_to_plan(Prediction& prediction, const std::vector<experiment::Traffic>& planned) {
  for (std::size_t i = 0; i < planned.size(); ++i) {
    StreamPrediction& stream = prediction.streams[i];
    if (stream.l1_sectors == 0) continue;
    const auto sectors = static_cast<double>(planned[i].sectors);
    const auto scaled = [&](double count) { return count / stream.l1_sectors * sectors; };
    stream = {sectors,
              scaled(stream.l1_hits),
              scaled(stream.l2_read_sectors),
              scaled(stream.l2_hits),
              stream.dram_read_bytes,
              stream.dram_write_bytes};
  }
}

// With no cache, every transaction goes to DRAM.
Prediction uncached(const experiment::Point& point, const std::vector<experiment::Traffic>& planned) {
  Prediction prediction;
  for (const experiment::Stream& stream : point.streams) {
    StreamPrediction& own = prediction.streams.emplace_back();
    if (stream.memory == Memory::pinned) continue;
    (stream.stores() ? own.dram_write_bytes : own.dram_read_bytes) =
        static_cast<double>(planned[stream.index].transaction_bytes);
  }
  return prediction;
}

}  // namespace

StreamPrediction& StreamPrediction::operator+=(const StreamPrediction& other) {
  l1_sectors += other.l1_sectors;
  l1_hits += other.l1_hits;
  l2_read_sectors += other.l2_read_sectors;
  l2_hits += other.l2_hits;
  dram_read_bytes += other.dram_read_bytes;
  dram_write_bytes += other.dram_write_bytes;
  return *this;
}

StreamPrediction Prediction::total() const {
  StreamPrediction sum;
  for (const StreamPrediction& stream : streams) sum += stream;
  return sum;
}

Prediction predict(const experiment::Point& point, std::uint64_t budget) {
  return predict(point, experiment::TrafficCounter().count(point), budget);
}

Prediction predict(const experiment::Point& asked, const std::vector<experiment::Traffic>& planned,
                   std::uint64_t budget) {
  const Target& target = *asked.target;
  if (!target.has_caches()) return uncached(asked, planned);
  for (const experiment::Stream& stream : asked.streams) {
    constexpr std::uint64_t widest_window = 128 * mib;  // Hopper's.
    if (const std::string reason = experiment::too_wide_for_a_window(stream, widest_window); !reason.empty())
      throw Unavailable(reason);
  }
  experiment::Point point = asked;
  for (experiment::Stream& stream : point.streams) stream.access = as_compiled(stream.access, target.arch);
  const model::Machine machine = model::make_machine(point, target);
  const std::vector<experiment::Phase> phases = point.phases();
  std::vector<model::Sample> samples;
  std::vector<std::string> cuts;
  for (const experiment::Phase& phase : phases) {
    const model::Sample& sample = samples.emplace_back(model::choose_sample(phase, machine, budget));
    if (sample.cut()) cuts.push_back(sample.description() + (phases.size() > 1 ? " of " + phase.name() : ""));
  }
  Prediction prediction = model::simulate(point, machine, samples, first_state(point.launch.cache, target));
  if (cuts.empty()) return prediction;
  scale_to_plan(prediction, planned);
  prediction.sampling = "The counts are extrapolated from the first " + joined(cuts, ", and the first ");
  return prediction;
}

}  // namespace cacheprobe::model
