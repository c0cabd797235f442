#include "measuring/queue_hold.h"

#include "core/support/clock.h"
#include "core/support/statistics.h"
#include "ptx/integers.h"

namespace cacheprobe::measuring {

QueueHold::QueueHold(const cuda::Module& support, const Target& target, std::uint64_t result_address)
    : kernel_(support.function("hold_queue")), clock_mhz_(target.clock_mhz.value()), result_address_(result_address) {}

void QueueHold::hold(double microseconds) const {
  cuda::launch_with(kernel_, {}, static_cast<ptx::u64>(microseconds * clock_mhz_), ptx::u64{result_address_});
}

// Processes get time slices of a millisecond or two, so a row of equal kernels that outlasts a slice has a gap in it.
bool QueueHold::finds_another_process() const {
  constexpr double lead_us = 1500;
  constexpr double step_us = 400;
  int gaps = 0;
  for (int attempt = 0; attempt < 6 && gaps < 2; ++attempt) {
    const std::array<cuda::Event, 13> marks;
    const auto began = std::chrono::steady_clock::now();
    for (const cuda::Event& mark : marks) {
      hold(&mark == marks.data() ? lead_us : step_us);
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
