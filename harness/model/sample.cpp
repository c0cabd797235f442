#include "model/sample.h"

#include <algorithm>
#include <unordered_map>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"

namespace cacheprobe::model {
namespace {

// One to fill the caches, and enough after it that their replacement settles.
constexpr uint64_t least_passes = 3;
constexpr uint64_t least_waves = 4;

void shorten(Prefix& prefix, uint64_t affordable, uint64_t least) {
  prefix.simulated = std::min(prefix.whole, std::max(affordable, least));
}

// What one pass of the sample touches through one access.
struct Reach {
  bool wanted = false;
  uint64_t executions = 0;
  std::unordered_map<uint64_t, Sectors> lines = {};

  void add(const WarpInstruction& instruction) {
    if (!wanted) return;
    executions += instruction.threads;
    for (const LineRequest& request : instruction.lines) lines[request.line] |= request.sectors;
  }

  // In pieces of the size that a miss brings from DRAM.
  [[nodiscard]] double fetches(const Machine& machine) const {
    uint64_t sectors = 0;
    for (const auto& line : lines) sectors += count_of(widened(line.second, machine.dram_fetch_bytes));
    return static_cast<double>(sectors * sector_bytes) / machine.dram_fetch_bytes;
  }
};

void walk_sample(const PhaseDescription& phase, const Machine& machine, const Sample& sample,
                 std::vector<Reach>& reaches) {
  for (uint64_t block = 0; block < (phase.identical_blocks ? 1 : sample.blocks.simulated); ++block) {
    for (WarpId warp{.block = block}; warp.index < machine.block_warps; ++warp.index) {
      const uint64_t steps = std::min(sample.steps.simulated, phase.source->steps(warp));
      for (uint64_t step = 0; step < steps; ++step) {
        for (const WarpInstruction& made : phase.source->requests(warp, step)) reaches[made.access].add(made);
      }
    }
  }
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
Sample choose_sample(const PhaseDescription& phase, const Machine& machine, uint64_t budget) {
  const uint64_t passes = phase.warmup + phase.passes;
  const uint64_t blocks = phase.blocks;
  const uint64_t steps = phase.steps;
  Sample sample{.passes = {passes, passes}, .blocks = {blocks, blocks}, .steps = {steps, steps}};

  const uint64_t block_steps = budget / std::max<uint64_t>(1, phase.step_cost);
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

std::vector<std::optional<Coverage>> coverage_of(const PhaseDescription& phase, const Machine& machine,
                                                 const Sample& sample) {
  const size_t accesses = phase.accesses.size();
  std::vector<std::optional<Coverage>> coverages(accesses);
  if (!sample.blocks.cut() && !sample.steps.cut()) return coverages;
  std::vector<double> lines(accesses);
  std::vector<Reach> reaches(accesses);
  for (size_t i = 0; i < accesses; ++i) {
    if (phase.accesses[i].behaviour.in_host_memory) continue;
    lines[i] = phase.source->footprint(i, machine.line_bytes);
    reaches[i].wanted = lines[i] <= 2.0 * machine.l2_lines * machine.l2_partitions;
  }
  if (std::ranges::any_of(reaches, [](const Reach& reach) { return reach.wanted; }))
    walk_sample(phase, machine, sample, reaches);

  for (size_t i = 0; i < accesses; ++i) {
    if (reaches[i].executions == 0) continue;
    const auto reached = static_cast<double>(reaches[i].lines.size());
    const double scale = static_cast<double>(phase.accesses[i].executions) / static_cast<double>(reaches[i].executions);
    // Data is used again if new lines, at the sample's rate, would come to clearly more lines than there are.
    constexpr double clearly_more = 1.1;
    if (scale * reached < clearly_more * lines[i]) continue;
    const double fetches = phase.source->footprint(i, machine.dram_fetch_bytes);
    coverages[i] = Coverage{.lines_left_out = static_cast<uint64_t>(std::max(0.0, lines[i] - reached)),
                            .first_touch_scale = std::clamp(fetches / reaches[i].fetches(machine), 1.0, scale)};
  }
  return coverages;
}

}  // namespace cacheprobe::model
