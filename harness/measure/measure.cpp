#include "measure/measure.h"

#include <stdexcept>

#include "measure/counting.h"
#include "measure/timing.h"

namespace cacheprobe {
namespace {

template <class Work>
void recording_error(Measurement& measurement, const Work& work) {
  try {
    if (measurement.error.empty()) work();
  } catch (const std::runtime_error& error) {
    measurement.error = error.what();
  }
}

void count_jobs(Bench& bench, const std::vector<Job>& jobs, std::vector<Measurement>& measurements,
                const Progress& progress) {
  std::vector<const Job*> working;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (measurements[i].error.empty()) working.push_back(&jobs[i]);
  }
  Measurement batch;
  std::vector<Readings> readings;
  recording_error(batch, [&] { readings = read_counters(bench, working, progress); });
  for (std::size_t i = 0; i < working.size(); ++i) {
    const Job& job = *working[i];
    Measurement& measurement = measurements[static_cast<std::size_t>(&job - jobs.data())];
    measurement.error = batch.error;
    recording_error(measurement, [&] {
      measurement.metrics = counter_metrics(readings[i], job.point->launch.warmup > 0);
      for (const std::string& name : job.further) {
        if (!readings[i].further.contains(name)) measurement.metrics.absent[name] = bench.missing_counter(name);
      }
    });
  }
}

}  // namespace

std::vector<Measurement> measure_jobs(Bench& bench, const std::vector<Job>& jobs, bool with_counters,
                                      const Progress& progress) {
  std::vector<Measurement> measurements(jobs.size());
  // This launch also loads the kernel, and finds the jobs that cannot run before they can spoil a batch.
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    progress("checksumming", i, jobs.size());
    recording_error(measurements[i], [&] {
      const Point& point = *jobs[i].point;
      ChecksumRun run = bench.checksum(jobs[i]);
      if (point.launch.sink == Sink::value && point.has(Op::load)) measurements[i].checksum = std::move(run);
    });
  }
  if (with_counters) count_jobs(bench, jobs, measurements, progress);
  Timer timer(bench);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    progress("timing", i, jobs.size());
    recording_error(measurements[i], [&] { measurements[i].metrics.merge(timer.measure(jobs[i])); });
  }
  return measurements;
}

}  // namespace cacheprobe
