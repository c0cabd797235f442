#include "measuring/gpu_windows.h"

#include <algorithm>
#include <bit>

#include "core/support/error.h"
#include "core/support/sizes.h"
#include "core/target/architecture.h"
#include "cuda/handles.h"
#include "cuda/launch_hook.h"

namespace cacheprobe::measuring {

// A window of the largest size that the driver takes tags nothing.
std::uint64_t largest_window(const cuda::Gpu& gpu) {
  const std::uint64_t largest = cuda::device_attribute(gpu.index, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
  return std::min(64 * mib, std::bit_floor(largest / 2));
}

std::vector<BufferWindow> windows_on(const cuda::Gpu& gpu, const std::vector<AddressRange>& buffers, bool are_all) {
  // The classes of L2's reads leave out the system slices, so such a buffer would seem never to be read.
  if (has_system_l2(gpu.target.arch) && std::ranges::any_of(buffers, cuda::is_pinned, &AddressRange::begin))
    throw Unavailable("a buffer is in pinned memory, whose reads this chip cannot count by buffer");
  const std::uint64_t piece = largest_window(gpu);
  if (piece < window_page_bytes) throw Unavailable("this chip has no access policy windows in this mode");
  return windows_over(buffers, piece,
                      [&](std::uint64_t address) { return !are_all && cuda::end_of_allocation(address).has_value(); });
}

}  // namespace cacheprobe::measuring
