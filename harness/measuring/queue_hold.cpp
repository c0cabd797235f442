#include "measuring/queue_hold.h"

#include "ptx/integers.h"

namespace cacheprobe::measuring {

QueueHold::QueueHold(const cuda::Module& support, const Target& target, std::uint64_t result_address)
    : kernel_(support.function("hold_queue")), clock_mhz_(target.clock_mhz.value()), result_address_(result_address) {}

void QueueHold::hold(double microseconds) const {
  cuda::launch_with(kernel_, {}, static_cast<ptx::u64>(microseconds * clock_mhz_), ptx::u64{result_address_});
}

}  // namespace cacheprobe::measuring
