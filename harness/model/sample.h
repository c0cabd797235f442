#pragma once

#include <cstdint>
#include <string>

#include "model/machine.h"

namespace cacheprobe::model {

// One dimension of a launch, of which the first `simulated` units are simulated. The early ones fill the caches and
// count once. The late ones show the steady state, and also stand for all that are left out.
struct Prefix {
  std::uint64_t whole = 0;
  std::uint64_t simulated = 0;

  [[nodiscard]] bool cut() const { return simulated < whole; }
  [[nodiscard]] std::uint64_t early() const { return cut() ? simulated / 2 : whole; }

  // How many units a late one stands for, if the first `unmeasured` of the whole do not count.
  [[nodiscard]] double late_weight(std::uint64_t unmeasured = 0) const;
};

// The part of a phase that is simulated.
struct Sample {
  Prefix passes;  // The warm-up among them.
  Prefix blocks;
  Prefix steps;  // Of a pass.

  [[nodiscard]] bool cut() const { return passes.cut() || blocks.cut() || steps.cut(); }

  // "3 of 16 passes".
  [[nodiscard]] std::string description() const;
};

// `budget` is in requests for one line.
[[nodiscard]] Sample choose_sample(const experiment::Phase& phase, const Machine& machine, std::uint64_t budget);

}  // namespace cacheprobe::model
