#pragma once

#include <chrono>

#include "measuring/queue_hold.h"

namespace cacheprobe::measuring {

// Notices whether another process takes turns on the GPU during a measurement. Beside a busy one a measurement is so
// slow that it can outlast it, so looking before and after is not enough.
class SharingWatch {
 public:
  explicit SharingWatch(const QueueHold& queue) : queue_(queue) {}

  // Forgets what was seen, and says whether one is there now. It takes 6 ms to say no.
  bool begin();

  // For the gap before a trial. It takes microseconds on an idle GPU.
  void glance();

  // Looks once more. True if any look or glance since begin() has found one.
  [[nodiscard]] bool has_seen_another_process();

 private:
  [[nodiscard]] bool finds_gaps() const;
  [[nodiscard]] bool waits_for_its_turn();

  const QueueHold& queue_;
  std::chrono::steady_clock::time_point last_glance_;
  double shortest_wait_us_ = 400;  // It starts high enough for a slow host.
  bool has_seen_ = false;
};

}  // namespace cacheprobe::measuring
