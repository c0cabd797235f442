#include "model/carveout.h"

#include <algorithm>
#include <bit>

#include "experiment/streams/occupancy.h"
#include "model/machine.h"

namespace cacheprobe::model {
namespace {

using std::uint64_t;

constexpr uint64_t never_cached = 7 * kib;

// For a kernel with no shared memory, the driver still keeps some for as many blocks as could be resident: on Hopper
// 8 KiB for two, 16 KiB for four and 32 KiB for more. Turing has no smaller carve-out than 32 KiB.
uint64_t shared_of_idle_blocks(const Target& target, uint64_t blocks) {
  if (target.arch < 80) return target.arch == 75 ? 32 * kib : 0;
  return std::clamp(std::bit_ceil(blocks) * 4 * kib, 8 * kib, 32 * kib);
}

uint64_t left_beside(const Target& target, uint64_t shared) {
  const uint64_t left = target.l1_bytes - shared;
  return left - std::min(never_cached, left / 2);
}

}  // namespace

uint64_t usable_l1_bytes(const experiment::Point& point, const Target& target) {
  const uint64_t percent = point.launch.carveout;
  if (const uint64_t of_a_block = experiment::shared_of_a_block(point); of_a_block > 0)
    return left_beside(target, experiment::shared_of_an_sm(target, percent, of_a_block));
  const auto derived = [&](uint64_t resident) {
    return left_beside(target, experiment::shared_of_an_sm(target, percent, shared_of_idle_blocks(target, resident)));
  };
  // A measured size is the last step of a sweep that fitted. It wins only where the rule is wrong by more than a step.
  const auto measured = target.usable_l1_bytes.find(percent);
  const bool agrees = measured == target.usable_l1_bytes.end() ||
                      (measured->second >= derived(target.blocks_per_sm) / 16 * 15 && measured->second <= derived(1));
  return agrees ? derived(point.launch.resident_blocks) : measured->second;
}

}  // namespace cacheprobe::model
