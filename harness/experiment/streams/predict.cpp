#include "experiment/streams/predict.h"

#include "core/support/error.h"
#include "experiment/streams/occupancy.h"
#include "model/machine.h"

namespace cacheprobe::experiment {
namespace {

// A window belongs to addresses, and not to the stream that asked for it. It has no lines if the point has none.
model::Selection modelled_window(const Point& point) {
  constexpr std::uint64_t widest_window = 128 * mib;  // Hopper's.
  for (const Stream& stream : point.streams) {
    if (stream.persist == 0) continue;
    if (const std::string reason = too_wide_for_a_window(stream, widest_window); !reason.empty())
      throw Unavailable(reason);
    return model::persisting_window(modelled_address(stream.buffer) + stream.addresses.offset, stream.addresses.size,
                                    stream.persist, point.target->line_bytes);
  }
  return {};
}

// Whether each element of `inner` lies within one of `outer`, were both endless.
bool elements_lie_within(const Addresses& inner, const Addresses& outer) {
  const std::uint64_t start = (inner.offset + outer.stride - outer.offset % outer.stride) % outer.stride;
  return inner.stride % outer.stride == 0 && start + inner.width <= outer.width;
}

// Adds to an instruction's own behaviour what follows from its addresses, and from the other streams in its buffer.
model::CacheBehaviour stream_behaviour(const Point& point, const Stream& stream, const model::Selection& window) {
  const int arch = point.target->arch;
  model::CacheBehaviour behaviour = model::behaviour_of(stream.access, arch, window);
  behaviour.in_host_memory = stream.pinned();
  behaviour.writes_whole_sectors = stream.addresses.stride == stream.addresses.width;
  behaviour.reads_stored_bytes = point.any([&](const Stream& other) {
    return other.buffer == stream.buffer && other.stores() && elements_lie_within(stream.addresses, other.addresses);
  });
  // L1 keeps the lines of each texture apart from those of loads, and of any other texture.
  if (stream.reads_texture()) behaviour.l1_alias = std::uint64_t{stream.index + 1} << 44U;
  // It saves looking in L1 for lines that nothing can have brought in.
  const bool can_be_in_l1 = point.any([&](const Stream& other) {
    return other.buffer == stream.buffer && model::behaviour_of(other.access, arch).allocates_in_l1();
  });
  if (!can_be_in_l1) behaviour.l1 = model::L1Priority::bypass;
  return behaviour;
}

// With no cache, every transaction goes to DRAM.
model::Prediction predict_uncached(const Point& point, const std::vector<Traffic>& planned) {
  model::Prediction prediction;
  for (const Stream& stream : point.streams) {
    model::StreamPrediction& own = prediction.streams.emplace_back();
    if (stream.pinned()) continue;
    (stream.stores() ? own.dram_write_bytes : own.dram_read_bytes) =
        static_cast<double>(planned[stream.index].transaction_bytes);
  }
  return prediction;
}

// A sample gives rates. How many sectors the whole launch asks for is known exactly.
void scale_to_sectors(model::StreamPrediction& stream, double sectors) {
  if (stream.l1_sectors == 0) return;
  for (double* count : {&stream.l1_hits, &stream.l2_read_sectors, &stream.l2_hits})
    *count = *count / stream.l1_sectors * sectors;
  stream.l1_sectors = sectors;
}

}  // namespace

model::LaunchDescription describe_launch(const Point& point) {
  model::check_describable(*point.target);
  const model::Selection window = modelled_window(point);
  std::vector<model::CacheBehaviour> behaviours;
  behaviours.reserve(point.streams.size());
  for (const Stream& stream : point.streams) behaviours.push_back(stream_behaviour(point, stream, window));
  model::LaunchDescription launch{.blocks = point.launch.blocks,
                                  .block_warps = point.launch.warps(),
                                  .resident_blocks = point.launch.resident_blocks,
                                  .shared_bytes = shared_of_a_block(point),
                                  .carveout = point.launch.carveout,
                                  .l2_fetch_bytes = point.launch.l2_fetch,
                                  .has_persisting_window = window.lines > 0,
                                  .cache = point.launch.cache};
  for (const Phase& phase : point.phases()) launch.phases.push_back(describe_phase(point, phase, behaviours));
  return launch;
}

model::Prediction predict_point(const Point& point, const std::vector<Traffic>& planned, std::uint64_t budget) {
  if (!point.target->has_caches()) return predict_uncached(point, planned);
  model::Prediction prediction = model::predict(describe_launch(point), *point.target, budget);
  for (std::size_t i = 0; i < planned.size(); ++i) {
    model::StreamPrediction& own = prediction.streams.at(i);
    if (!prediction.sampling.empty()) scale_to_sectors(own, static_cast<double>(planned[i].sectors));
    // A sector that a later group of a fetch's lanes asks for again counts as a hit.
    const double repeats = point.streams[i].reads_texture() ? static_cast<double>(planned[i].repeated_sectors) : 0;
    own += {.l1_sectors = repeats, .l1_hits = repeats};
  }
  return prediction;
}

}  // namespace cacheprobe::experiment
