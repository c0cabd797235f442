#include "experiment/streams/expected.h"

#include <cstddef>

#include "experiment/streams/arguments.h"

namespace cacheprobe::experiment {
namespace {

// How many instructions a stream has at each loop depth.
std::vector<int> count_by_depth(const Kernel& kernel, std::size_t stream) {
  const std::size_t outside_passes = kernel.phases > 1 ? 1 : 0;  // With phases, a loop goes over the planned blocks.
  const std::size_t in_passes = outside_passes + 1;
  const std::size_t in_rounds = in_passes + 1;
  const std::size_t in_turns = in_rounds + 1;
  const std::size_t in_lines = in_turns + 1;
  std::vector<int> counts(in_lines + 1);
  if (kernel.timed) {
    counts[kernel.accesses[stream].loads() ? in_lines : in_turns] = 1;  // A latency probe times one line at a time.
  } else if (kernel.loops) {
    counts[in_rounds] = counts[in_passes] = kernel.steps[stream];  // The second copy is the tail of each pass.
  } else {
    counts[outside_passes] = kernel.steps[stream];
  }
  return counts;
}

}  // namespace

code::ExpectedKernel expected_of(const Kernel& kernel) {
  static_assert(offsetof(ptx::Control, bounds) == 0 && offsetof(ptx::StreamArguments, base) == 0);
  code::ExpectedKernel expected{.timed = kernel.timed, .extended = kernel.extended};
  for (std::size_t phase = 0; phase < kernel.phases; ++phase)
    expected.bounds.push_back({phase * sizeof(ptx::Control), phase * sizeof(ptx::Control) + sizeof(ptx::Bounds)});
  for (std::size_t i = 0; i < kernel.accesses.size(); ++i) {
    const std::size_t base = stream_arguments_offset(kernel.phases, i);
    expected.accesses.push_back({kernel.accesses[i], base, count_by_depth(kernel, i)});
    expected.bounds.push_back({base + sizeof(ptx::u64), base + sizeof(ptx::StreamArguments)});
  }
  if (kernel.extended)
    expected.bounds.push_back({extension_offset(kernel, 0), extension_offset(kernel, kernel.accesses.size())});
  return expected;
}

}  // namespace cacheprobe::experiment
