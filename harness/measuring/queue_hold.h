#pragma once

#include "core/target/target.h"
#include "cuda/handles.h"

namespace cacheprobe::measuring {

// Several times what a host needs to queue two events and a launch.
constexpr double hold_microseconds = 30;

// A kernel that only keeps the GPU busy.
class QueueHold {
 public:
  // Each hold writes the nanoseconds that it took to the 8 bytes at `result_address`.
  QueueHold(const cuda::Module& support, const Target& target, std::uint64_t result_address);

  // Queues the kernel. What the host queues meanwhile then runs back to back, with no wait for the host.
  void hold(double microseconds) const;

 private:
  CUfunction kernel_;
  double clock_mhz_;
  std::uint64_t result_address_;
};

}  // namespace cacheprobe::measuring
