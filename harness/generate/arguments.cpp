#include "generate/arguments.h"

#include <cstring>

#include "plan/walk.h"

namespace cacheprobe {

std::vector<std::byte> pack_arguments(const Point& point, const Kernel& kernel, std::uint64_t passes,
                                      const Placement& placement) {
  const Schedule schedule = make_schedule(point);
  const std::uint64_t round = schedule.threads * static_cast<std::uint64_t>(kernel.steps);
  const std::uint64_t accesses = passes == 0 ? 0 : schedule.accesses;
  const std::uint64_t rounds = kernel.loops ? accesses / round : 0;
  const ptx::Control control{
      .bounds = {.threads = schedule.threads,
                 .rounds = rounds,
                 .tail = accesses - rounds * round,
                 .passes = static_cast<ptx::u32>(passes),
                 .block_span = static_cast<ptx::u32>(point.launch.scope == Scope::grid ? point.launch.threads : 0),
                 .block_threads = static_cast<ptx::u32>(point.launch.threads),
                 .turns = static_cast<ptx::u32>(placement.turns)},
      .checksum_address = placement.checksum_address,
      .timings_address = placement.timings_address,
      .checksum_mask = placement.sums ? ~0U : 0,
      .warmup = static_cast<ptx::u32>(point.launch.warmup),
      .zero = 0,
      .unused = 0};

  std::vector<std::byte> bytes(stream_arguments_offset(point.streams.size()));
  std::memcpy(bytes.data(), &control, sizeof control);
  for (std::size_t i = 0; i < point.streams.size(); ++i) {
    const Addresses& addresses = point.streams[i].addresses;
    const Walk walk(addresses, schedule);
    const ptx::StreamArguments stream{placement.buffers.at(i) + addresses.offset, walk.layout(),
                                      walk.restarts() ? 1U : 0U, addresses.offset};
    std::memcpy(&bytes.at(stream_arguments_offset(i)), &stream, sizeof stream);
  }
  return bytes;
}

}  // namespace cacheprobe
