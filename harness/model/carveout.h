#pragma once

#include <cstdint>

#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe::model {

// What is left once the driver has divided an SM's memory between L1 and shared memory.
struct Carveout {
  std::uint64_t l1_bytes = 0;
  std::uint64_t resident_blocks = 0;
};

[[nodiscard]] Carveout carveout_of(const Point& point, const Target& target);

}  // namespace cacheprobe::model
