#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe {

// Over the measured passes of the whole grid. The 32-byte sectors are all 0 for a stream that does not load.
struct StreamPrediction {
  double l1_sectors = 0;
  double l1_hits = 0;
  double l2_read_sectors = 0;
  double l2_hits = 0;  // In either partition.
  double dram_read_bytes = 0;
  double dram_write_bytes = 0;  // Of whatever its accesses evict.

  StreamPrediction& operator+=(const StreamPrediction& other);
};

struct Prediction {
  std::vector<StreamPrediction> streams;
  std::string
      sampling;  // How the counts were extrapolated, as a sentence without its full stop. Empty if they were not.

  [[nodiscard]] StreamPrediction total() const;
};

// The blocks that one SM of the point's target holds at once, with an estimate of their registers.
[[nodiscard]] std::uint64_t estimated_resident_blocks(const Point& point);

// Simulates the point's accesses through the target's caches. The same inputs always give the same prediction, and
// any number of threads may call it at once. Throws Unavailable for a target that the model cannot describe.
[[nodiscard]] Prediction predict(const Point& point, const Target& target);

// The same, but it samples a launch that makes much more than `budget` requests for a line.
[[nodiscard]] Prediction predict(const Point& asked, const Target& target, std::uint64_t budget);

}  // namespace cacheprobe
