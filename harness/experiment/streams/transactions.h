#pragma once

#include <cstdint>
#include <span>

#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {

// How a warp's accesses reach memory. Each takes their byte offsets in lane order, all aligned to `width`, and may
// reorder them.

// From compute capability 2.0 on, a request is the distinct sectors that its accesses touch.
[[nodiscard]] Traffic sector_request(std::span<std::uint64_t> offsets, std::uint64_t width);

// Compute capability 1.2 and 1.3: each half-warp makes a transaction for every segment that it touches, and halves it,
// down to 32 bytes, for as long as it uses one half alone. Sectors are counted for each half-warp too.
[[nodiscard]] Traffic half_warp_request(std::span<std::uint64_t> offsets, std::uint64_t width);

}  // namespace cacheprobe::experiment
