#pragma once

#include "core/target/target.h"
#include "cuda/handles.h"

namespace cacheprobe::measuring {

// A kernel that only keeps the GPU busy.
class QueueHold {
 public:
  // Each hold writes the nanoseconds that it took to the 8 bytes at `result_address`.
  QueueHold(const cuda::Module& support, const Target& target, std::uint64_t result_address);

  // Queues one, so that no wait for the host falls between what is queued next.
  void hold(double microseconds) const;

  // Whether another process is taking turns on the GPU just now. It takes 6 ms to say no.
  [[nodiscard]] bool finds_another_process() const;

 private:
  CUfunction kernel_;
  double clock_mhz_;
  std::uint64_t result_address_;
};

}  // namespace cacheprobe::measuring
