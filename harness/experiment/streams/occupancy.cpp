#include "experiment/streams/occupancy.h"

#include <algorithm>
#include <numeric>

#include "experiment/streams/walk.h"
#include "model/machine.h"

namespace cacheprobe::experiment {
namespace {

using std::uint64_t;

uint64_t rounded_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// An estimate of the registers that ptxas needs to keep a round of loads in flight.
uint64_t estimated_registers(const Phase& phase) {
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
      per_step += stream.reads() ? words + 1 : std::min<uint64_t>(3, words + 1);
    }
  }
  return std::min<uint64_t>(255, fixed + per_step * phase.launch.in_flight);
}

}  // namespace

// As in NVIDIA's cuda_occupancy.h, each quarter of an SM has its own registers, and gives them to warps 256 at a time.
uint64_t blocks_by_registers(uint64_t registers, uint64_t warps) {
  constexpr uint64_t quarters = 4;
  constexpr uint64_t registers_of_a_quarter = 16384;
  const uint64_t of_a_warp = rounded_up(std::max<uint64_t>(1, registers) * ptx::warp_size, 256);
  return registers_of_a_quarter / of_a_warp * quarters / warps;
}

uint64_t shared_of_a_block(const Point& point) {
  const uint64_t bytes = shared_bytes(point);
  return bytes > 0 ? bytes + driver_shared_bytes : 0;
}

uint64_t resident_blocks(const Point& point, std::optional<uint64_t> registers) {
  const Target& target = *point.target;
  const std::vector<Phase> phases = point.phases();
  uint64_t blocks = point.launch.most_blocks_on_an_sm(target);
  for (const Phase& phase : phases)
    blocks =
        std::min(blocks, blocks_by_registers(registers.value_or(estimated_registers(phase)), phase.launch.warps()));

  // The driver makes room for one block's shared memory, and for no more than happen to fit with it. A kernel that has
  // none runs at full occupancy whatever its carveout, unless it has phases: a cooperative launch is held to that rule.
  uint64_t shared = shared_of_a_block(point);
  if (shared == 0 && phases.size() > 1 && target.arch >= 80) shared = driver_shared_bytes;
  if (shared > 0) blocks = std::min(blocks, model::carved_out_bytes(target, point.launch.carveout, shared) / shared);
  return std::max<uint64_t>(1, blocks);
}

bool is_paced(const Point& point, const Phase& phase) {
  const Launch& launch = phase.launch;
  const Target& target = *point.target;
  // A board's kernels are compiled before it is known which GPU runs them, and older GPUs cannot sleep.
  if (target.is_board() || target.older_code_arch || target.arch < 70) return false;
  if (!launch.fills || launch.scope != Scope::grid || launch.warmup + launch.passes == 1 || phase.chases())
    return false;
  std::vector<uint64_t> by_buffer(point.streams.size());
  for (const Stream& stream : phase.streams) {
    const Addresses& at = stream.addresses;
    if (stream.pinned()) continue;
    by_buffer[stream.buffer] = std::max(by_buffer[stream.buffer], std::min(at.size, at.accesses * ptx::line_bytes));
  }
  const uint64_t bytes = std::accumulate(by_buffer.begin(), by_buffer.end(), uint64_t{0});
  // Two partitions hold less than their size, as they copy each other's lines. Below seven eighths of it most loads hit
  // either way, and the passes are so short that waiting would show in the time.
  return bytes > (target.l2_partitions > 1 ? target.l2_bytes / 8 * 7 : target.l2_bytes);
}

uint64_t common_multiple(uint64_t so_far, uint64_t group) {
  constexpr uint64_t beyond_any_grid = uint64_t{1} << 32U;
  return std::min(beyond_any_grid, std::lcm(so_far, group));
}

uint64_t in_whole_groups(uint64_t blocks, uint64_t multiple) {
  return blocks < multiple ? blocks : blocks - blocks % multiple;
}

void set_resident_blocks(Point& point, uint64_t resident) {
  Launch& launch = point.launch;
  launch.resident_blocks = resident;
  if (!launch.fills) return;
  uint64_t multiple = 1;
  for (const Stream& stream : point.streams)
    multiple = common_multiple(multiple, std::max(stream.share, stream.addresses.matrix.grid_columns));
  const uint64_t blocks = in_whole_groups(point.target->sms * resident, multiple);
  // A default step_stride spans the whole grid, so it changes with the block count.
  for (Stream& stream : point.streams) {
    Addresses& at = stream.addresses;
    const uint64_t of_a_block = launch.threads * at.stride;
    if (launch.scope != Scope::grid || at.step_stride != launch.blocks / stream.share * of_a_block) continue;
    at.step_stride = blocks / stream.share * of_a_block;
    point.set_param(stream.name + ".step_stride", at.step_stride);
  }
  launch.blocks = blocks;
  point.set_param("launch.blocks", blocks);
}

}  // namespace cacheprobe::experiment
