#include "experiment/streams/latency/shape.h"

#include <bit>

#include "core/support/sizes.h"

namespace cacheprobe::experiment {

using std::uint64_t;

bool owns_its_lines(const Stream& stream, const Launch& launch) {
  const Addresses& at = stream.addresses;
  const auto whole_lines = [](uint64_t bytes) { return bytes % ptx::line_bytes == 0; };
  if (at.pattern == Pattern::tiled) {
    return whole_lines(at.offset) && whole_lines(at.block_stride) && whole_lines(at.step_stride) &&
           whole_lines(at.size) && whole_lines(ptx::warp_size * at.stride) && launch.threads % ptx::warp_size == 0;
  }
  if (at.stride >= ptx::line_bytes) return true;
  const bool in_order = at.pattern == Pattern::linear || (at.pattern == Pattern::random && whole_lines(at.record));
  const bool wraps_whole = at.accesses <= at.elements() || at.elements() % ptx::warp_size == 0;
  return in_order && wraps_whole && whole_lines(at.offset) && whole_lines(ptx::warp_size * at.stride) &&
         launch.threads % ptx::warp_size == 0;
}

bool shares_within_phase(const Point& point, const Stream& stream) {
  return point.any([&](const Stream& other) {
    return other.index != stream.index && other.buffer == stream.buffer && other.phase == stream.phase;
  });
}

// Eight loads in flight on an SM do not slow each other. But where warps share lines, a hit on a line that is still
// on its way would take as long as a miss, so those go one at a time.
uint64_t probe_turns(const Point& point) {
  constexpr uint64_t most_in_flight = 8;
  const Launch& launch = point.launch;
  const auto keeps_apart = [&](const Stream& stream) {
    const Addresses& at = stream.addresses;
    return !stream.loads() ||
           (owns_its_lines(stream, launch) && (at.pattern == Pattern::linear || at.pattern == Pattern::random) &&
            std::min(at.elements(), at.accesses) >= launch.threads);
  };
  if (!std::all_of(point.streams.begin(), point.streams.end(), keeps_apart) ||
      point.any([&](const Stream& s) { return shares_within_phase(point, s); }))
    return launch.warps();
  const uint64_t warps_on_an_sm = launch.warps() * launch.blocks_on_busiest_sm(*point.target);
  return std::min(launch.warps(), (warps_on_an_sm + most_in_flight - 1) / most_in_flight);
}

uint64_t probe_blocks(const Point& point, uint64_t probe_resident_blocks) {
  const Launch& launch = point.launch;
  const auto depends_on_blocks = [](const Stream& s) { return s.chases() || s.addresses.pattern == Pattern::tiled; };
  const bool is_one_wave = launch.blocks_in_a_wave(*point.target) == launch.blocks;
  if (!is_one_wave || launch.scope == Scope::block || point.any(depends_on_blocks)) return launch.blocks;
  return std::min(launch.blocks, point.target->sms * probe_resident_blocks);
}

CalibrationPoints calibration_points(const Stream& stream, const Point& point) {
  const Launch& launch = point.launch;
  const Target& target = *point.target;
  const Addresses& at = stream.addresses;
  const bool several_sectors = contains(std::array{Pattern::linear, Pattern::random, Pattern::tiled}, at.pattern) &&
                               launch.threads % ptx::warp_size == 0 && at.stride < ptx::line_bytes;
  const uint64_t stride = several_sectors ? std::max<uint64_t>(4, std::bit_floor(at.stride)) : ptx::line_bytes;
  const uint64_t blocks = launch.blocks_in_a_wave(target);
  // Before sm_70, .nc is the one load that always uses L1, and the cache that it has on Kepler is small.
  const bool old = target.code_arch() < 70;
  const auto reading = [&](uint64_t size, Scope scope, uint64_t warmup) {
    const Stream reader{"a",
                        {stream.access.op, Addressing::global, parse_policy(old ? "nc" : "ca"), stream.access.type},
                        {Pattern::linear, size, stride, 0, size / stride, stride, size, 0, at.width}};
    Launch own{.blocks = blocks, .threads = launch.threads, .warmup = warmup, .scope = scope};
    own.resident_blocks = launch.resident_blocks;
    return Point{{own, {reader}}, {}, point.target};
  };
  return {reading(std::min(16 * kib, target.l1_bytes / (old ? 8 : 4)), Scope::block, 1),
          reading(std::min(target.l2_bytes / 4, (blocks > 1 ? 8 : 2) * mib), Scope::grid, 0)};
}

}  // namespace cacheprobe::experiment
