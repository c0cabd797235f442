#include "experiment/streams/latency/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cacheprobe::experiment {
namespace {

constexpr std::size_t bins = ptx::latency_bins;

double share_from(const ptx::Timings& timings, std::size_t bin) {
  const auto sectors = std::accumulate(std::begin(timings.sectors) + bin, std::end(timings.sectors), ptx::u64{0});
  return static_cast<double>(sectors) / std::max(1.0, total_sectors(timings));
}

std::size_t median_bin(const ptx::Timings& timings) {
  std::size_t bin = 0;
  while (share_from(timings, bin + 1) > 0.5) ++bin;
  return bin;
}

}  // namespace

double total_sectors(const ptx::Timings& timings) {
  return static_cast<double>(std::accumulate(std::begin(timings.sectors), std::end(timings.sectors), ptx::u64{0}));
}

double median_cycles(const ptx::Timings& timings) {
  const std::size_t bin = median_bin(timings);
  ptx::u32 cycles = 0;
  while (ptx::latency_bin(cycles) < bin) ++cycles;
  return cycles;
}

Boundary::Boundary(const ptx::Timings& fast, const ptx::Timings& slow) {
  std::array<double, bins> errors{};
  for (std::size_t bin = 0; bin < bins; ++bin) errors[bin] = share_from(fast, bin) + 1 - share_from(slow, bin);
  overlap_ = *std::min_element(errors.begin(), errors.end());
  // Where a gap separates the levels, the threshold is its middle. A stray sample does not end the gap.
  const auto is_good = [&](double error) { return error <= overlap_ + 0.001; };
  const auto first = std::find_if(errors.begin(), errors.end(), is_good) - errors.begin();
  const auto last = errors.rend() - std::find_if(errors.rbegin(), errors.rend(), is_good) - 1;
  const auto threshold = static_cast<std::size_t>((first + last) / 2);

  // Far on the wrong side, a calibration load met something else, such as a miss in the TLB or the instruction cache.
  constexpr std::size_t reach = 8;
  const std::size_t first_far = median_bin(fast) * 4 / 3 + 1;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    if (bin < threshold + reach) shapes_[bin < first_far ? near : far][bin] = static_cast<double>(fast.sectors[bin]);
    if (bin + reach >= threshold) shapes_[beyond][bin] = static_cast<double>(slow.sectors[bin]);
  }
  for (Shape& shape : shapes_) {
    const double sum = std::max(1.0, std::accumulate(shape.begin(), shape.end(), 0.0));
    for (double& share : shape) share /= sum;
  }
  // A latency that no calibration load had goes by the threshold.
  constexpr double unseen = 1e-5;
  for (std::size_t bin = 0; bin < bins; ++bin) shapes_[bin < threshold ? near : beyond][bin] += unseen;
}

// Expectation-maximisation of the three shapes' weights.
double Boundary::estimate(const ptx::Timings& timings, int shift) const {
  constexpr int iterations = 40;
  constexpr std::array parts{near, far, beyond};
  std::array<double, 3> weights{1, 1, 1};
  for (int i = 0; i < iterations; ++i) {
    std::array<double, 3> shared_out{};
    for (std::size_t bin = 0; bin < bins; ++bin) {
      if (timings.sectors[bin] == 0) continue;
      const auto sectors = static_cast<double>(timings.sectors[bin]);
      const auto at = static_cast<std::size_t>(std::clamp(static_cast<int>(bin) + shift, 0, int{bins} - 1));
      double likelihood = 0;
      for (const Part part : parts) likelihood += weights[part] * shapes_[part][at];
      for (const Part part : parts) shared_out[part] += sectors * (weights[part] * shapes_[part][at] / likelihood);
    }
    weights = shared_out;
  }
  return std::round(weights[beyond]);
}

// The bounds allow for all latencies being a bin off from the calibration's, either way.
Bounded Boundary::slower_sectors(const ptx::Timings& timings) const {
  const double value = estimate(timings, 0);
  const auto [low, high] = std::minmax({estimate(timings, -1), value, estimate(timings, 1)});
  return {low, value, high};
}

}  // namespace cacheprobe::experiment
