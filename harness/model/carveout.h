#pragma once

#include <cstdint>

#include "core/target/target.h"
#include "experiment/streams/point.h"

namespace cacheprobe::model {

// What is left once the driver has divided an SM's memory between L1 and shared memory.
[[nodiscard]] std::uint64_t usable_l1_bytes(const experiment::Point& point, const Target& target);

}  // namespace cacheprobe::model
