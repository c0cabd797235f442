#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"

namespace cacheprobe::model {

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

// It is work and not time that is bounded, so that every host predicts the same.
constexpr std::uint64_t default_budget = 4'000'000;

struct Prediction {
  std::vector<StreamPrediction> streams;
  std::string
      sampling;  // How the counts were extrapolated, as a sentence without its full stop. Empty if they were not.

  [[nodiscard]] StreamPrediction total() const;
};

// Simulates the point's accesses through its target's caches. `planned` is the exact traffic of each stream. The same
// inputs always give the same prediction, and any number of threads may call it at once. It samples a launch that makes
// much more than `budget` requests for a line. Throws Unavailable for a point that the model cannot describe.
[[nodiscard]] Prediction predict(const experiment::Point& asked, const std::vector<experiment::Traffic>& planned,
                                 std::uint64_t budget = default_budget);

// The same, where the traffic has not been counted yet.
[[nodiscard]] Prediction predict(const experiment::Point& point, std::uint64_t budget = default_budget);

}  // namespace cacheprobe::model
