#pragma once

#include <cstdint>

#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {

// How many distinct pieces of `bytes` bytes a pass of the stream touches. It ignores the offset where the pattern is
// regular. For a part of a shuffle, or a zipf stream too long to go through, it is the expected number. For any other
// stream that long it is an upper bound.
[[nodiscard]] double pieces_touched(const Addresses& at, const Schedule& schedule, std::uint64_t bytes);

}  // namespace cacheprobe::experiment
