#pragma once

#include <algorithm>

#include "model/line.h"

namespace cacheprobe::model {

// A resource of limited throughput: it serves requests in turn, at `units` in every `cycles`.
class Link {
 public:
  Link(uint64_t units, uint64_t cycles) : cost_((cycles << fraction_bits) / units) {}

  // Returns the cycle at which the units are through.
  Cycle pass(Cycle now, uint64_t units) {
    free_ = std::max(free_, now << fraction_bits) + units * cost_;
    return free_ >> fraction_bits;
  }

  [[nodiscard]] Cycle free() const { return free_ >> fraction_bits; }

 private:
  static constexpr unsigned fraction_bits = 16;
  uint64_t cost_;
  uint64_t free_ = 0;
};

}  // namespace cacheprobe::model
