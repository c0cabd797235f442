#include "measure/timing.h"

#include "plan/walk.h"
#include "support/memo.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

// The driver API documents its events as good to about this.
constexpr double resolution_us = 0.5;

template <class Function>
std::vector<double> mapped(const std::vector<TimeSample>& samples, const Function& function) {
  std::vector<double> values(samples.size());
  std::transform(samples.begin(), samples.end(), values.begin(), function);
  return values;
}

double requested_bytes(const Point& point, const Schedule& schedule) {
  double width = 0;
  for (const Stream& stream : point.streams) width += stream.access.type.bytes();
  return width * static_cast<double>(schedule.accesses * schedule.copies * point.launch.passes);
}

}  // namespace

// Short kernels are the noisy ones, and the cheap ones to repeat.
std::vector<TimeSample> Timer::sample(const Trial& trial) {
  constexpr std::size_t fewest = 3;
  constexpr std::size_t most = 11;
  constexpr double budget_us = 20'000;
  std::vector<TimeSample> samples;
  for (double spent_us = 0; samples.size() < fewest || (samples.size() < most && spent_us < budget_us);) {
    spent_us += samples.emplace_back(bench_.time(trial)).microseconds;
  }
  return samples;
}

Metrics Timer::measure(const Job& job) {
  const Point& point = *job.point;
  const Launch& launch = point.launch;
  const std::vector<TimeSample> whole = sample({&job, Extent::whole});
  const std::vector<TimeSample> before = launch.warmup > 0
                                             ? sample({&job, Extent::warmup})
                                             : remembered(idle_, {job.kernel, launch.threads, launch.cache}, [&] {
                                                 return sample({&job, Extent::idle});
                                               });
  const std::vector<double> baseline = mapped(before, [](const TimeSample& s) { return s.microseconds; });
  const double overhead = median(baseline);
  const std::vector<double> times = mapped(whole, [&](const TimeSample& s) { return s.microseconds - overhead; });
  const Metric time = summarise(times, Source::timer, interquartile_range(baseline) / 2);

  Metrics metrics;
  const Schedule schedule = make_schedule(point);
  if (time.value > std::max(resolution_us, 2 * time.uncertainty)) {
    const double kilobytes = requested_bytes(point, schedule) / 1000;
    Metric bandwidth{
        kilobytes / time.value, Source::timer, {}, {}, kilobytes * time.uncertainty / (time.value * time.value)};
    if (time.min && *time.min > 0) {
      bandwidth.min = kilobytes / *time.max;
      bandwidth.max = kilobytes / *time.min;
    }
    metrics.values = {{"time_us", time}, {"bandwidth_gbs", bandwidth}};
  } else {
    const std::string reason = "the kernel is too short to tell from the cost of its launch; raise launch.passes";
    metrics.absent = {{"time_us", reason}, {"bandwidth_gbs", reason}};
  }
  if (point.chases()) {
    const std::uint64_t steps = (schedule.accesses + schedule.threads - 1) / schedule.threads;
    const auto loads = static_cast<double>(steps * launch.passes);
    metrics.values["latency_cycles"] =
        summarise(mapped(whole, [&](const TimeSample& s) { return s.cycles / loads; }), Source::timer);
  }
  return metrics;
}

}  // namespace cacheprobe
