#include "measuring/sharing_watch.h"

#include "core/support/clock.h"
#include "core/support/statistics.h"

namespace cacheprobe::measuring {
namespace {

// Processes get time slices of a millisecond or two.
constexpr double slice_us = 2000;

}  // namespace

bool SharingWatch::begin() {
  has_seen_ = finds_gaps();
  return has_seen_;
}

// A long wait may be the host's own doing, so it is only a reason to look.
void SharingWatch::glance() {
  if (has_seen_ || 1e6 * seconds_since(last_glance_) < slice_us) return;
  has_seen_ = waits_for_its_turn() && finds_gaps();
  last_glance_ = std::chrono::steady_clock::now();
}

bool SharingWatch::has_seen_another_process() {
  has_seen_ = has_seen_ || finds_gaps();
  return has_seen_;
}

// An idle GPU goes to whoever else is waiting, and the next launch waits for the end of that process's slice. On an
// H200 a launch and its wait take 11 to 100 us alone, and over 2,000 beside a busy process.
bool SharingWatch::waits_for_its_turn() {
  cuda::synchronize();
  const auto began = std::chrono::steady_clock::now();
  queue_.hold(0);
  cuda::synchronize();
  const double wait_us = 1e6 * seconds_since(began);
  shortest_wait_us_ = std::min(shortest_wait_us_, wait_us);
  return wait_us > 2 * shortest_wait_us_ + slice_us / 10;
}

// A row of equal kernels that outlasts a slice has a gap in it.
bool SharingWatch::finds_gaps() const {
  constexpr double lead_us = 1500;
  constexpr double step_us = 400;
  int gaps = 0;
  for (int attempt = 0; attempt < 6 && gaps < 2; ++attempt) {
    const std::array<cuda::Event, 13> marks;
    const auto began = std::chrono::steady_clock::now();
    for (const cuda::Event& mark : marks) {
      queue_.hold(&mark == marks.data() ? lead_us : step_us);
      mark.record();
    }
    const double queueing_us = 1e6 * seconds_since(began);
    cuda::synchronize();
    std::vector<double> steps;
    for (std::size_t i = 1; i < marks.size(); ++i) steps.push_back(marks.at(i).microseconds_since(marks.at(i - 1)));
    if (quantile(steps, 1) < 1.25 * quantile(steps, 0) + step_us / 2) return false;
    if (queueing_us < lead_us) ++gaps;  // Otherwise the GPU may have been waiting for this process.
  }
  return gaps == 2;
}

}  // namespace cacheprobe::measuring
