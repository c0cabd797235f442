#pragma once

#include <map>
#include <string>
#include <vector>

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

using ParamMap = std::map<std::string, Value>;

// A point, with the parameters by which it is matched.
struct MatchedPoint {
  const PointResult* point = nullptr;
  ParamMap params;
  const MatchedPoint* partner = nullptr;
};
using MatchedPoints = std::vector<MatchedPoint>;

// Whether its blocks came from "fill". Empty where the result does not say.
[[nodiscard]] std::optional<bool> fills_gpu(const PointResult& point);

// These pair points that have no partner yet, although they are the same point of a config or the same kernel.

// How many blocks fill a GPU depends on the compiler, and so do the parameters that follow from them.
void pair_across_fills(MatchedPoints& before, std::uint64_t old_sms, MatchedPoints& after);

// A kernel's name changes with its parameters and its template's arguments.
void pair_across_signatures(MatchedPoints& before, MatchedPoints& after);

}  // namespace cacheprobe::results
