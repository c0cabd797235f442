#include "latency/histogram.h"

#include <algorithm>
#include <vector>

namespace cacheprobe {

double sectors_from(const ptx::Timings& timings, std::size_t bin) {
  double sectors = 0;
  for (; bin < ptx::latency_bins; ++bin) sectors += static_cast<double>(timings.sectors[bin]);
  return sectors;
}

double median_cycles(const ptx::Timings& timings) {
  ptx::u32 bin = 0;
  while (sectors_from(timings, bin + 1) > sectors_from(timings, 0) / 2) ++bin;
  ptx::u32 cycles = 0;
  while (ptx::latency_bin(cycles) < bin) ++cycles;
  return cycles;
}

Threshold find_threshold(const ptx::Timings& fast, const ptx::Timings& slow) {
  const auto at = [&](std::size_t bin) {
    return Threshold{bin, sectors_from(fast, bin) / std::max(1.0, sectors_from(fast, 0)),
                     1 - sectors_from(slow, bin) / std::max(1.0, sectors_from(slow, 0))};
  };
  std::vector<double> errors;
  for (std::size_t bin = 0; bin < ptx::latency_bins; ++bin)
    errors.push_back(at(bin).fast_mistaken + at(bin).slow_mistaken);
  // Where a gap parts the levels, its middle. A stray sample does not end the gap.
  const double good_enough = *std::min_element(errors.begin(), errors.end()) + 0.001;
  const auto is_good = [&](double error) { return error <= good_enough; };
  const auto first = std::find_if(errors.begin(), errors.end(), is_good) - errors.begin();
  const auto last = errors.rend() - std::find_if(errors.rbegin(), errors.rend(), is_good) - 1;
  return at(static_cast<std::size_t>((first + last) / 2));
}

// The calibration had its own mix of near and far partitions, so its share of mistakes is allowed for twice over,
// and the bins on either side of the threshold are undecided.
Bounded slower_sectors(const ptx::Timings& timings, const Threshold& threshold) {
  const double all = sectors_from(timings, 0);
  const double slow = sectors_from(timings, threshold.bin);
  const double surely = sectors_from(timings, threshold.bin + 1) - 2 * threshold.fast_mistaken * (all - slow);
  const double at_most =
      sectors_from(timings, std::max<std::size_t>(threshold.bin, 1) - 1) + 2 * threshold.slow_mistaken * slow;
  return {std::max(0.0, surely), slow, std::min(all, at_most)};
}

}  // namespace cacheprobe
