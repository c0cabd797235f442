#include "model/sample.h"

#include <algorithm>
#include <vector>

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "model/coalescer.h"

namespace cacheprobe::model {
namespace {

using std::uint64_t;

// One to fill the caches, and enough after it that their replacement settles.
constexpr uint64_t least_passes = 3;
constexpr uint64_t least_waves = 4;

uint64_t divided_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

// The work of one step of one block, judged by its first warp.
uint64_t step_cost(const experiment::Phase& phase, const Machine& machine) {
  constexpr uint64_t lanes_per_line = 8;  // Working out this many addresses takes as long as following a line.
  const auto lanes = static_cast<std::uint32_t>(std::min<uint64_t>(ptx::warp_size, phase.launch.threads));
  uint64_t cost = 0;
  for (const experiment::Stream& stream : phase.streams) {
    const Coalescer coalescer(phase, stream, machine.line_bytes);
    WarpRequest request;
    cost += coalescer.coalesce(0, lanes, request) + (coalescer.scatters() ? lanes / lanes_per_line : 0);
  }
  return std::max<uint64_t>(1, cost * phase.launch.warps());
}

void shorten(Prefix& prefix, uint64_t affordable, uint64_t least) {
  prefix.simulated = std::min(prefix.whole, std::max(affordable, least));
}

}  // namespace

double Prefix::late_weight(uint64_t unmeasured) const {
  return cut() ? static_cast<double>(whole - std::max(early(), unmeasured)) / static_cast<double>(simulated - early())
               : 0;
}

std::string Sample::description() const {
  std::vector<std::string> parts;
  const auto describe = [&](const Prefix& prefix, const char* units) {
    if (!prefix.cut()) return;
    parts.push_back(formatted("{} of {} {}", count_text(static_cast<double>(prefix.simulated)),
                              count_text(static_cast<double>(prefix.whole)), units));
  };
  describe(passes, "passes");
  describe(blocks, "blocks");
  describe(steps, "steps of a pass");
  return joined(parts, " and ");
}

// Passes go first, since they repeat each other; then waves of blocks; and last steps, which changes the footprint.
Sample choose_sample(const experiment::Phase& phase, const Machine& machine, uint64_t budget) {
  const experiment::Launch& launch = phase.launch;
  const experiment::Schedule schedule = experiment::make_schedule(phase);
  const uint64_t passes = launch.warmup + launch.passes;
  const uint64_t steps = schedule.steps();
  // Blocks beyond the end of the streams do nothing.
  const uint64_t blocks = launch.scope == Scope::block
                              ? launch.blocks
                              : std::min(launch.blocks, divided_up(schedule.accesses, launch.threads));
  Sample sample{{passes, passes}, {blocks, blocks}, {steps, steps}};

  const uint64_t block_steps = budget / step_cost(phase, machine) / (launch.cache == CacheState::warm ? 2 : 1);
  // A prefix of a pass is the worst of the three, so it is worth some more work to avoid it.
  const uint64_t stretched = 2 * block_steps;
  shorten(sample.passes, block_steps / blocks / steps, least_passes);
  if (stretched / sample.passes.simulated / blocks >= steps) return sample;
  shorten(sample.blocks, block_steps / sample.passes.simulated / steps,
          least_waves * machine.sms * machine.resident_blocks);
  if (stretched / sample.passes.simulated / sample.blocks.simulated >= steps) return sample;
  shorten(sample.steps, block_steps / sample.passes.simulated / sample.blocks.simulated, 2);
  return sample;
}

}  // namespace cacheprobe::model
