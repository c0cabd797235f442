// The model's input: a description of a launch, and a source of each warp's requests.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/target/cache_state.h"
#include "model/cache_behaviour.h"
#include "model/line.h"

namespace cacheprobe::model {

struct WarpId {
  uint64_t block = 0;
  uint64_t index = 0;  // Within the block.
};

// One memory instruction of one warp, after coalescing.
struct WarpInstruction {
  uint32_t access = 0;   // An index into PhaseDescription::accesses.
  uint32_t threads = 0;  // How many of the warp's threads are active.
  std::span<const LineRequest> lines = {};
};

// What the warps ask of the caches. It cannot be one flat stream, since hits and misses decide which warp issues next.
// So the model asks for the steps of the warps in any order, and again in each pass.
class RequestSource {
 public:
  virtual ~RequestSource() = default;

  // How many steps the warp makes in one pass. It is 0 for an idle warp.
  [[nodiscard]] virtual uint64_t steps(WarpId warp) const = 0;

  // The instructions of one step, in order. None waits for another's data. The result is valid until the next call.
  [[nodiscard]] virtual std::span<const WarpInstruction> requests(WarpId warp, uint64_t step) = 0;

  // How many distinct aligned pieces of `bytes` bytes an access touches in a pass. Only a sampled launch asks.
  [[nodiscard]] virtual double footprint(size_t access, uint32_t bytes) const = 0;
};

struct AccessDescription {
  CacheBehaviour behaviour = {};
  size_t stream = 0;         // The entry of Prediction::streams that its counts are added to.
  bool is_overhead = false;  // Only its DRAM traffic is reported, and not its sectors or hits.
  uint64_t executions = 0;   // By single threads in a pass, or by one block's threads if the blocks are identical.
  uint64_t end_step = ~uint64_t{0};  // From this step of a pass on, no warp makes it.
  uint64_t address_cycles = 0;       // For which working out a warp's addresses keeps its whole SM busy.
};

// A loop of the kernel. Each warp makes all its steps in every pass.
struct PhaseDescription {
  std::string name = {};
  uint64_t warmup = 0;  // Passes that come first and are not counted.
  uint64_t passes = 1;
  uint64_t blocks = 1;            // Later blocks of the grid are idle in this phase.
  uint64_t steps = 1;             // The most that any warp makes in a pass.
  uint64_t steps_in_flight = 1;   // A warp issues this many steps, and then waits for their data.
  uint64_t step_cost = 1;         // About how many lines one block asks for in one step. It decides the sampling.
  bool identical_blocks = false;  // Every block makes the same requests.
  bool blocks_share = false;      // Some blocks make the same requests as others, at the same step.
  bool paced = false;             // No block starts a pass before all have ended the one before.
  std::vector<AccessDescription> accesses = {};
  std::unique_ptr<RequestSource> source = {};
};

struct LaunchDescription {
  uint64_t blocks = 1;
  uint64_t block_warps = 1;
  uint64_t resident_blocks = 1;  // On one SM.
  uint64_t shared_bytes = 0;     // Of one block, with what the driver adds.
  uint64_t carveout = 0;         // The percentage of L1 that the launch asks to have as shared memory.
  uint64_t l2_fetch_bytes = 0;   // 0 leaves it to the target.
  bool has_persisting_window = false;
  CacheState cache = CacheState::cold;

  // They run in order, through the same caches. A kernel with several is taken to deal out its blocks itself, so that
  // a block stays on one SM in all of them.
  std::vector<PhaseDescription> phases = {};
};

}  // namespace cacheprobe::model
