#include "experiment/streams/stream_launch.h"

#include "core/support/text.h"
#include "experiment/streams/stream_gpu.h"
#include "experiment/streams/traffic.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

measuring::PhaseFacts phase_facts(const Phase& phase) {
  const Schedule schedule = make_schedule(phase);
  std::uint64_t bytes = 0;
  for (const Stream& stream : phase.streams) {
    const Schedule own = schedule_of(phase, stream);
    bytes += stream.moves_data() ? stream.addresses.width * own.accesses * own.copies : 0;
  }
  return {.name = phase.name(),
          .requested_bytes = static_cast<double>(bytes * phase.launch.passes),
          .chased_loads = phase.chases() ? static_cast<double>(schedule.steps() * phase.launch.passes) : 0,
          .table_sectors = static_cast<double>(table_sectors(phase)),
          .pinned = phase.any(&Stream::pinned),
          .prefetches = phase.any(&Stream::prefetches)};
}

}  // namespace

OtherAccesses other_accesses_of(const Point& point) {
  return {.bulk_copies = point.any(&Stream::copies_in_bulk),
          .atoms = point.any([](const Stream& stream) { return stream.access.op == Op::atom; }),
          .reds = point.any([](const Stream& stream) { return stream.access.op == Op::red; }),
          .textures = point.any(&Stream::reads_texture)};
}

measuring::LaunchFacts facts_of(const Point& point, const Kernel& kernel, const LaunchOptions& options) {
  std::vector<measuring::PhaseFacts> phases;
  for (const Phase& phase : point.phases()) phases.push_back(phase_facts(phase));
  return {.kernel = kernel.name,
          .number = options.number,
          .cache = point.launch.cache,
          .further_counters = options.further_counters,
          .phases = std::move(phases),
          .blocks = point.launch.blocks,
          .threads = point.launch.threads,
          .stops_early = true,
          .warms_up = point.launch.warmup > 0,
          .stores = point.stores(),
          .keeps_lines = keeps_lines_in_l2(point),
          .changes_context = point.launch.l2_fetch != 0,
          .uses_system_l2 = has_system_l2(point.target->arch) && point.any(&Stream::pinned),
          .others = other_accesses_of(point)};
}

StreamLaunch::StreamLaunch(StreamGpu& gpu, const Point& point, const CompiledKernel& code, const LaunchOptions& options)
    : Launchable(facts_of(point, code.kernel, options)),
      gpu_(&gpu),
      parts_(std::make_shared<const Parts>(Parts{point, code, options.turns})) {}

void StreamLaunch::prepare() const { gpu_->select(*this); }

void StreamLaunch::launch(Extent extent, std::uint64_t cycles_address) const {
  gpu_->launch_selected(extent, point().chases() ? cycles_address : 0);
}

void check_one_wave(const Point& point, std::uint64_t resident_blocks) {
  if (!point.launch.fills || point.launch.blocks <= resident_blocks * point.target->sms) return;
  throw std::runtime_error(
      formatted(R"(the driver runs {0} blocks on an SM where "fill" has {1}; set launch.blocks = "{0}*SM")",
                resident_blocks, point.launch.resident_blocks));
}

}  // namespace cacheprobe::experiment
