#pragma once

#include <cstdint>
#include <optional>

#include "model/machine.h"
#include "model/sample.h"

namespace cacheprobe::model {

// How much of a stream's data a sample reaches, where the rest of the pass goes over the same data again. Its misses in
// the sample are then mostly first touches, which happen once and say nothing of the accesses that are left out.
struct Coverage {
  std::uint64_t lines_left_out = 0;
  double first_touch_scale = 1;  // The first touches of a whole pass, over those of the sample.
};

// None where the accesses that are left out go to new data, or to far more than L2 holds.
[[nodiscard]] std::optional<Coverage> coverage_of(const experiment::Phase& phase, const experiment::Stream& stream,
                                                  const Machine& machine, const Sample& sample);

}  // namespace cacheprobe::model
