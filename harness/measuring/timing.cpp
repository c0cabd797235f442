#include "measuring/timing.h"

#include <cmath>

#include "core/support/memo.h"
#include "core/support/names.h"
#include "core/support/statistics.h"

namespace cacheprobe::measuring {
namespace {

// The time and the bandwidth of what `after` does beyond `before`.
Metrics time_between(const std::vector<TimeSample>& before, const std::vector<TimeSample>& after, double bytes) {
  const std::vector<double> baseline = transformed(before, &TimeSample::microseconds);
  const double overhead = median(baseline);
  const std::vector<double> times = transformed(after, [&](const TimeSample& s) { return s.microseconds - overhead; });
  const Metric time = summarise(times, Source::timer, interquartile_range(baseline) / 2);
  if (time.value <= std::max(timer_resolution_us, 2 * time.uncertainty))
    return {{}, {{"time_us", too_short_reason}, {"bandwidth_gbs", too_short_reason}}};
  if (bytes == 0) return {{{"time_us", time}}, {{"bandwidth_gbs", "a prefetch requests no bytes"}}};
  const double kilobytes = bytes / 1000;
  Metric bandwidth{
      kilobytes / time.value, Source::timer, {}, {}, kilobytes * time.uncertainty / (time.value * time.value)};
  if (time.min && *time.min > 0) {
    bandwidth.min = kilobytes / *time.max;
    bandwidth.max = kilobytes / *time.min;
  }
  return {{{"time_us", time}, {"bandwidth_gbs", bandwidth}}, {}};
}

double range_us(const std::vector<TimeSample>& samples) {
  const std::vector<double> times = transformed(samples, &TimeSample::microseconds);
  return quantile(times, 1) - quantile(times, 0);
}

}  // namespace

// Short kernels are the noisy ones, and the cheap ones to repeat. More launches add nothing once five agree as well as
// the timer can tell.
std::vector<TimeSample> Timer::sample(const Trial& trial) {
  constexpr std::size_t fewest = 3;
  constexpr std::size_t enough_alike = 5;
  constexpr std::size_t most = 11;
  constexpr double budget_us = 20'000;
  std::vector<TimeSample> samples;
  for (double spent_us = 0; samples.size() < fewest || (samples.size() < most && spent_us < budget_us);) {
    spent_us += samples.emplace_back(executor_.time(trial)).microseconds;
    if (samples.size() == enough_alike && range_us(samples) <= timer_resolution_us) break;
  }
  return samples;
}

// With phases the baseline has the whole grid, so that the barriers between them are subtracted too.
std::vector<TimeSample> Timer::baseline(const Launchable& work) {
  const LaunchFacts& facts = work.facts();
  if (facts.warms_up || facts.phases.size() > 1) return sample({&work, Extent::warmup});
  const Trial idle{&work, Extent::nothing};
  return remembered(idle_, {facts.kernel, facts.threads, facts.cache}, [&] { return sample(idle); });
}

Metrics Timer::measure(const Launchable& work) {
  const std::vector<PhaseFacts>& phases = work.facts().phases;
  std::vector<std::vector<TimeSample>> until{baseline(work)};  // Element i is of launches that stop after i phases.
  Metrics metrics;
  double bytes = 0;
  std::vector<Metric> latencies;
  for (const PhaseFacts& phase : phases) {
    until.push_back(sample({&work, {.phases = until.size()}}));
    bytes += phase.requested_bytes;
    Metrics own = time_between(until[until.size() - 2], until.back(), phase.requested_bytes);
    if (phase.chased_loads > 0) {
      const auto latency = [&](const TimeSample& s) { return s.cycles / phase.chased_loads; };
      own.values["latency_cycles"] =
          latencies.emplace_back(summarise(transformed(until.back(), latency), Source::timer));
    }
    if (phases.size() > 1) metrics.merge(own.under(phase.name + "."));
  }
  metrics.merge(time_between(until.front(), until.back(), bytes));
  const Metric clock =
      summarise(transformed(until.back(), [](const TimeSample& s) { return std::round(s.clock_mhz); }), Source::timer);
  if (clock.value > 0) metrics.values["sm_clock_mhz"] = clock;
  if (latencies.size() == 1) metrics.values["latency_cycles"] = latencies.front();
  if (latencies.size() > 1)
    metrics.absent["latency_cycles"] = "several phases chase, and each has a latency of its own";
  return metrics;
}

}  // namespace cacheprobe::measuring
