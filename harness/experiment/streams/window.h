#pragma once

#include <cstdint>
#include <string>

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// Why a persisting window over the stream would do nothing, on a GPU whose windows must be smaller than `widest`
// bytes. Empty if it would work, or if the stream has none.
[[nodiscard]] std::string too_wide_for_a_window(const Stream& stream, std::uint64_t widest);

}  // namespace cacheprobe::experiment
