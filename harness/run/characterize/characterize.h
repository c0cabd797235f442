#pragma once

#include <cstdint>

#include "core/support/progress.h"
#include "run/characterize/experiments.h"

namespace cacheprobe::run {

struct Characterization {
  Target target;
  std::uint64_t near_l2_bytes = 0;  // The most that one SM reads back at the speed of a small buffer.
  std::uint64_t any_l2_bytes = 0;   // The most of which one SM finds a quarter in L2, near or far.
};

// Measures a GPU by timing alone, starting from what its driver says. Throws std::runtime_error where the timing
// shows no clear answer.
[[nodiscard]] Characterization characterize(Experiments& experiments, const Target& queried, const Progress& progress);

}  // namespace cacheprobe::run
