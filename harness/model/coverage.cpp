#include "model/coverage.h"

#include <algorithm>
#include <unordered_map>

#include "experiment/streams/footprint.h"
#include "experiment/streams/traffic.h"
#include "model/coalescer.h"

namespace cacheprobe::model {
namespace {

using std::uint64_t;

struct Reached {
  double accesses = 0;
  double lines = 0;
  double fetches = 0;  // Pieces of the size that a miss brings from DRAM.
};

// By one pass of the sample. With scope = "block", one block stands for all.
Reached reached_by(const experiment::Phase& phase, const experiment::Stream& stream, const Machine& machine,
                   const Sample& sample) {
  const experiment::Schedule schedule = experiment::make_schedule(phase);
  const uint64_t threads = std::min(schedule.threads, sample.blocks.simulated * schedule.block_threads);
  const Coalescer coalescer(phase, stream, machine.line_bytes);
  std::unordered_map<uint64_t, Sectors> lines;
  WarpRequest request;
  Reached reached;
  for (uint64_t step = 0; step < sample.steps.simulated; ++step) {
    const uint64_t end = std::min(schedule.accesses, step * schedule.threads + threads);
    for (uint64_t first = step * schedule.threads; first < end; first += ptx::warp_size) {
      const auto lanes = static_cast<std::uint32_t>(std::min<uint64_t>(ptx::warp_size, end - first));
      const std::size_t count = coalescer.coalesce(first, lanes, request);
      for (std::size_t i = 0; i < count; ++i) lines[request[i].line] |= request[i].sectors;
      reached.accesses += lanes;
    }
  }
  uint64_t sectors = 0;
  for (const auto& line : lines) sectors += count_of(widened(line.second, machine.dram_fetch_bytes));
  reached.lines = static_cast<double>(lines.size());
  reached.fetches = static_cast<double>(sectors * sector_bytes) / machine.dram_fetch_bytes;
  return reached;
}

}  // namespace

std::optional<Coverage> coverage_of(const experiment::Phase& phase, const experiment::Stream& stream,
                                    const Machine& machine, const Sample& sample) {
  if ((!sample.blocks.cut() && !sample.steps.cut()) || stream.memory == Memory::pinned) return std::nullopt;
  const experiment::Schedule schedule = experiment::make_schedule(phase);
  const double lines = experiment::pieces_touched(stream.addresses, schedule, machine.line_bytes);
  if (lines > 2.0 * machine.l2_lines * machine.l2_partitions) return std::nullopt;

  const Reached reached = reached_by(phase, stream, machine, sample);
  const double scale = static_cast<double>(schedule.accesses) / reached.accesses;
  constexpr double clearly_more = 1.1;
  if (scale * reached.lines < clearly_more * lines) return std::nullopt;
  const double fetches = experiment::pieces_touched(stream.addresses, schedule, machine.dram_fetch_bytes);
  return Coverage{.lines_left_out = static_cast<uint64_t>(std::max(0.0, lines - reached.lines)),
                  .first_touch_scale = std::clamp(fetches / reached.fetches, 1.0, scale)};
}

}  // namespace cacheprobe::model
