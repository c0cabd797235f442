#pragma once

#include <vector>

#include "cuda/gpu.h"
#include "measuring/buffer_windows.h"

namespace cacheprobe::measuring {

// The bytes of the largest window that is used on this GPU.
[[nodiscard]] std::uint64_t largest_window(const cuda::Gpu& gpu);

// As windows_over(), for memory of the current context. With `are_all`, the work reads nothing but these. Throws
// Unavailable if windows cannot count these buffers.
[[nodiscard]] std::vector<BufferWindow> windows_on(const cuda::Gpu& gpu, const std::vector<AddressRange>& buffers,
                                                   bool are_all = false);

}  // namespace cacheprobe::measuring
