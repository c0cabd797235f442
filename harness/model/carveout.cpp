#include "model/carveout.h"

#include <algorithm>
#include <array>
#include <bit>

#include "model/machine.h"
#include "plan/walk.h"

namespace cacheprobe::model {
namespace {

using std::uint64_t;

constexpr uint64_t never_cached = 7 * kib;

// The plan never sees a cubin, so this estimates what ptxas needs to keep a round in flight.
uint64_t registers_per_thread(const Phase& phase) {
  uint64_t fixed = 8;
  uint64_t per_step = 0;
  for (const Stream& stream : phase.streams) {
    const auto words = static_cast<uint64_t>(stream.access.type.bytes() + 3) / 4;
    if (stream.chases()) {
      fixed += words + 4;
    } else if (stream.addresses.pattern == Pattern::random || !stream.addresses.regular()) {
      fixed += 14;
      per_step += std::max<uint64_t>(6, words + 1);
    } else {
      per_step += stream.loads() ? words + 1 : std::min<uint64_t>(3, words + 1);
    }
  }
  return std::min<uint64_t>(256, (fixed + per_step * phase.launch.in_flight + 7) / 8 * 8);
}

// But for their shared memory.
uint64_t resident_blocks(const Point& point, const Target& target) {
  constexpr uint64_t registers_per_sm = 65536;
  const uint64_t threads = point.launch.warps() * ptx::warp_size;
  uint64_t blocks = point.launch.blocks_on_an_sm(target);
  for (const Phase& phase : point.phases())
    blocks = std::min(blocks, registers_per_sm / (threads * registers_per_thread(phase)));
  return std::max<uint64_t>(1, blocks);
}

// With the KiB that the driver adds to it; 0 for a kernel that has none.
uint64_t shared_of_a_block(const Point& point) {
  uint64_t bytes = 0;
  for (const Phase& phase : point.phases()) bytes = std::max(bytes, shared_bytes(phase));
  return bytes > 0 ? bytes + kib : 0;
}

// For a kernel with no shared memory, the driver still keeps some for as many blocks as could be resident: on Hopper
// 8 KiB for two, 16 KiB for four and 32 KiB for more. Turing has no smaller carve-out than 32 KiB.
uint64_t shared_of_idle_blocks(const Target& target, uint64_t blocks) {
  if (target.arch < 80) return target.arch == 75 ? 32 * kib : 0;
  return std::clamp(std::bit_ceil(blocks) * 4 * kib, 8 * kib, 32 * kib);
}

// The percentage is of the most that can be shared, and the result is the next of a few sizes.
uint64_t shared_step(const Target& target, uint64_t percent, uint64_t needed) {
  constexpr std::array<uint64_t, 9> steps{0, 8, 16, 32, 64, 100, 132, 164, 196};
  const uint64_t most = target.l1_bytes - std::min((target.arch >= 80 ? 28 : 32) * kib, target.l1_bytes / 2);
  const uint64_t wanted = std::max(needed, most * percent / 100);
  const auto* step = std::find_if(steps.begin(), steps.end(), [&](uint64_t size) { return size * kib >= wanted; });
  return step != steps.end() ? std::min(*step * kib, most) : most;
}

uint64_t left_beside(const Target& target, uint64_t shared) {
  const uint64_t left = target.l1_bytes - shared;
  return left - std::min(never_cached, left / 2);
}

}  // namespace

Carveout carveout_of(const Point& point, const Target& target) {
  const uint64_t blocks = resident_blocks(point, target);
  const uint64_t percent = point.launch.carveout;
  // The driver makes room for one block, and no more than happen to fit with it.
  if (const uint64_t of_a_block = shared_of_a_block(point); of_a_block > 0) {
    const uint64_t shared = shared_step(target, percent, of_a_block);
    return {left_beside(target, shared), std::clamp<uint64_t>(shared / of_a_block, 1, blocks)};
  }
  const auto derived = [&](uint64_t resident) {
    return left_beside(target, shared_step(target, percent, shared_of_idle_blocks(target, resident)));
  };
  // A measured size is the last step of a sweep that fitted. It wins only where the rule is wrong by more than a step.
  const auto measured = target.usable_l1_bytes.find(percent);
  const bool agrees = measured == target.usable_l1_bytes.end() ||
                      (measured->second >= derived(target.blocks_per_sm) / 16 * 15 && measured->second <= derived(1));
  return {agrees ? derived(blocks) : measured->second, blocks};
}

}  // namespace cacheprobe::model
