#pragma once

#include "results/compare/changes.h"

namespace cacheprobe::results {

struct Comparison {
  std::string text;
  Drift worst = Drift::noise;
};

// Throws InputError if no point has a partner.
[[nodiscard]] Comparison compare_results(const RunResult& before, const RunResult& after, double tolerance,
                                         bool colour);

}  // namespace cacheprobe::results
