#include "experiment/streams/expected.h"

#include <cstddef>

#include "experiment/streams/arguments.h"

namespace cacheprobe::experiment {

code::ExpectedKernel expected_of(const Kernel& kernel) {
  static_assert(offsetof(ptx::Control, bounds) == 0 && offsetof(ptx::StreamArguments, base) == 0);
  code::ExpectedKernel expected{{}, {}, kernel.timed};
  for (std::size_t phase = 0; phase < kernel.phases; ++phase) {
    expected.bounds.push_back({phase * sizeof(ptx::Control), phase * sizeof(ptx::Control) + sizeof(ptx::Bounds)});
  }
  for (std::size_t i = 0; i < kernel.accesses.size(); ++i) {
    // A looping kernel has one round in its loop over rounds, and one for the tail in its loop over passes.
    const int steps = kernel.steps[i];
    std::vector<int> counts = kernel.loops ? std::vector{0, steps, steps} : std::vector{steps};
    // A probe loops over passes, steps and turns, and for a load over lines.
    if (kernel.timed) counts = kernel.accesses[i].loads() ? std::vector{0, 0, 0, 0, 1} : std::vector{0, 0, 0, 1};
    if (kernel.phases > 1) counts.insert(counts.begin(), 0);  // Over the planned blocks.
    const std::size_t base = stream_arguments_offset(kernel.phases, i);
    expected.accesses.push_back({kernel.accesses[i], base, counts});
    expected.bounds.push_back({base + sizeof(ptx::u64), base + sizeof(ptx::StreamArguments)});
  }
  return expected;
}

}  // namespace cacheprobe::experiment
