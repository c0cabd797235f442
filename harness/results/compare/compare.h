#pragma once

#include "results/compare/matching.h"

namespace cacheprobe::results {

// A later one outranks an earlier one.
enum class Drift { noise, changed, better, unchecked, worse };
constexpr auto spellings(Drift /*unused*/) { return std::array{"noise", "changed", "better", "unchecked", "worse"}; }

struct Change {
  std::string subject;  // "status", "SASS", a check, an access or a metric.
  std::string before;
  std::string after;
  Drift drift = Drift::noise;
  std::string amount = {};
};

struct ComparedKinds {
  ResultKind before;
  ResultKind after;
};

// All that differs between the two. A time must differ by `tolerance` of itself, beyond its noise, to count.
[[nodiscard]] std::vector<Change> changes_in(const PointPair& pair, const ComparedKinds& kinds, double tolerance);

struct Comparison {
  std::string text;
  Drift worst = Drift::noise;
};

// Throws InputError if no point has a partner.
[[nodiscard]] Comparison compare_results(const RunResult& before, const RunResult& after, double tolerance,
                                         bool colour);

}  // namespace cacheprobe::results
