#pragma once

#include "core/result/result.h"

namespace cacheprobe::results {

// Either is null where a point has no partner.
struct PointPair {
  const PointResult* before = nullptr;
  const PointResult* after = nullptr;
  std::string label;
  std::uint64_t l2_bytes = 0;  // Of the GPU of `before`, where there are both.
};

struct ExperimentPair {
  std::string title;
  std::vector<PointPair> points;
};

// Experiments go by name, and points by all the parameters that both have. Between two GPUs, sizes such as "0.5*L2"
// and counts such as "fill" differ, so a point is also the partner of the one in its place that differs just so. A
// kernel is still itself with other parameters, and so is a point for which "fill" now gives other blocks.
[[nodiscard]] std::vector<ExperimentPair> pair_points(const RunResult& before, const RunResult& after);

}  // namespace cacheprobe::results
