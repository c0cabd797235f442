#pragma once

#include "core/target/cache_state.h"
#include "core/target/target.h"
#include "cuda/handles.h"

namespace cacheprobe::measuring {

// Enough threads to keep every SM busy.
[[nodiscard]] inline cuda::Grid filling_grid(const Target& target) {
  return {target.sms * (target.threads_per_sm / 256), 256};
}

// Makes evict-last and persisting lines ordinary again, or they would outlast L2State::restore(). It needs sm_80.
void release_persisting_lines();

// Puts L2 in a known state, with a buffer of its own that is larger than L2.
class L2State {
 public:
  L2State(const cuda::Module& support, const Target& target);

  // Queues the work. For `warm` this empties L2, and the caller runs its kernel once.
  void restore(CacheState state) const;

  // Queues one thread that makes no access, which shows the time and the background traffic of a launch.
  void launch_empty_kernel() const;

 private:
  cuda::Grid grid_;
  cuda::DeviceMemory other_data_;
  CUfunction read_;
  CUfunction fill_;
  CUfunction discard_;  // Null where L2 cannot be emptied.
};

}  // namespace cacheprobe::measuring
