#include "experiment/streams/arguments.h"

#include <cstring>

#include "experiment/streams/bulk_copies.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

using ptx::u32;

// A turn has up to 32 loads of each stream, one after another. Even a miss in the TLB or a load from host memory takes
// a few thousand cycles at most, while handing the GPU to another process and back takes over 100,000.
u32 longest_turn_cycles(const Phase& phase) {
  u32 cycles = 50'000;
  for (const Stream& stream : phase.streams) cycles += stream.pinned() ? 400'000 : 100'000;
  return cycles;
}

ptx::Control make_control(const Phase& phase, const Kernel& kernel, std::uint64_t passes, const Placement& placement) {
  const Launch& launch = phase.launch;
  const Schedule schedule = make_schedule(phase);
  const std::uint64_t round = schedule.threads * static_cast<std::uint64_t>(kernel.steps[phase.streams.front().index]);
  const std::uint64_t accesses = passes == 0 ? 0 : schedule.accesses;
  const std::uint64_t rounds = kernel.loops ? accesses / round : 0;
  return {.bounds = {.threads = schedule.threads,
                     .rounds = rounds,
                     .tail = accesses - rounds * round,
                     .passes = static_cast<u32>(passes),
                     .block_span = static_cast<u32>(launch.scope == Scope::grid ? launch.threads : 0),
                     .block_threads = static_cast<u32>(launch.threads),
                     .turns = static_cast<u32>(placement.turns),
                     .blocks = passes == 0 ? 0 : launch.blocks},
          .report_address = placement.report_address,
          .timings_address = placement.timings_address,
          .checksum_mask = placement.sums ? ~0U : 0,
          .warmup = static_cast<u32>(launch.warmup),
          .zero = 0,
          .longest_turn = longest_turn_cycles(phase)};
}

std::uint64_t base_of(const Stream& stream, const StreamPlace& place) {
  const Addresses& at = stream.addresses;
  if (stream.access.op == Op::tex) return at.offset / at.width;
  return stream.access.op == Op::bulk_tensor ? place.handle : place.buffer + at.offset;
}

ptx::Extension make_extension(const Stream& stream, const Walk& walk, const Schedule& own) {
  const bool by_tensor_map = stream.access.op == Op::bulk_tensor;
  ptx::Extension extension = walk.extension();
  extension.pace = {.accesses = own.accesses,
                    .threads = own.threads,
                    .share = make_divisor(stream.share),
                    .every = static_cast<u32>(stream.every),
                    .run = by_tensor_map ? ptx::warp_size : static_cast<u32>(stream.addresses.run)};
  if (by_tensor_map) extension.tensor_pitch = make_divisor(tensor_shape(stream).pitch_bytes);
  return extension;
}

}  // namespace

std::vector<std::byte> pack_arguments(const Point& point, const Kernel& kernel, Extent extent,
                                      const Placement& placement) {
  const std::vector<Phase> phases = point.phases();
  std::vector<std::byte> bytes(extension_offset(kernel, kernel.extended ? point.streams.size() : 0));
  for (std::size_t number = 0; number < phases.size(); ++number) {
    const Phase& phase = phases[number];
    const Launch& launch = phase.launch;
    const std::uint64_t passes = extent.idle ? 0 : launch.warmup + (number < extent.phases ? launch.passes : 0);
    const ptx::Control control = make_control(phase, kernel, passes, placement);
    std::memcpy(&bytes.at(number * sizeof control), &control, sizeof control);

    std::uint64_t shared_start = 0;
    for (const Stream& stream : phase.streams) {
      const Addresses& at = stream.addresses;
      const StreamPlace& place = placement.streams.at(stream.index);
      const Schedule own = schedule_of(phase, stream);
      const Walk walk(at, own);
      const std::uint64_t shared_step = shared_bytes_of_a_step(stream, launch);
      ptx::StreamArguments arguments{.base = base_of(stream, place),
                                     .layout = walk.layout(),
                                     .offset = at.offset,
                                     .restarts = walk.restarts() ? 1U : 0U,
                                     .number = static_cast<u32>(stream.index),
                                     .shared_start = static_cast<u32>(shared_start),
                                     .shared_step = static_cast<u32>(shared_step)};
      if (at.indices) arguments.layout.table_address = place.table;
      shared_start += shared_step * launch.in_flight;
      std::memcpy(&bytes.at(stream_arguments_offset(phases.size(), stream.index)), &arguments, sizeof arguments);
      if (!stream.is_extended()) continue;
      ptx::Extension extension = make_extension(stream, walk, own);
      if (stream.reads_texture()) extension.texture = place.handle;
      extension.barrier_start = shared_start;
      shared_start += barrier_bytes(stream.access.does());
      std::memcpy(&bytes.at(extension_offset(kernel, stream.index)), &extension, sizeof extension);
    }
  }
  return bytes;
}

}  // namespace cacheprobe::experiment
