#include "run/pipeline/batches.h"

#include "experiment/streams/checksum.h"
#include "experiment/streams/walk.h"
#include "run/pipeline/by_access.h"

namespace cacheprobe::run {
namespace {

// Each vector has an element for each point.
struct Batch {
  std::vector<StreamLaunch> launches;
  std::vector<measuring::LaunchResult> results;
  std::vector<std::optional<experiment::ChecksumRun>> checksums;
};

// It assumes that each access of a thread takes a microsecond.
bool may_take_seconds(const Point& point) {
  double microseconds = 0;
  for (const experiment::Phase& phase : point.phases()) {
    const experiment::Schedule schedule = experiment::make_schedule(phase);
    const double accesses = static_cast<double>(schedule.accesses) * static_cast<double>(schedule.copies) *
                            static_cast<double>(phase.launch.passes + phase.launch.warmup) *
                            static_cast<double>(phase.streams.size());
    const std::uint64_t threads = phase.launch.blocks_in_a_wave(*point.target) * phase.launch.threads;
    microseconds += accesses / static_cast<double>(threads);
  }
  return microseconds > 1e6;
}

// Takes each point's checksum. That launch also loads its kernel, shows roughly how long it takes, and finds a point
// that cannot run before it can spoil the batch.
Batch begin_batch(const std::vector<Task>& tasks, std::size_t first, StreamGpu& gpu, const Watchdog& watchdog,
                  const Progress& progress) {
  constexpr double budget_us = 8e6;
  constexpr double launches_of_a_point = 25;
  constexpr double us_between_launches = 200;
  Batch batch;
  double expected_us = 0;
  for (std::size_t i = first; i < tasks.size() && expected_us < budget_us && !watchdog.interrupted(); ++i) {
    const Point& point = tasks[i].point;
    if (i > first && may_take_seconds(point)) break;
    progress("checksumming", i, tasks.size());
    const auto& launch = batch.launches.emplace_back(gpu, point, tasks[i].kernel.compiled(), tasks[i].options);
    std::optional<experiment::ChecksumRun>& run = batch.checksums.emplace_back();
    measuring::recording_error(batch.results.emplace_back(), [&] {
      if (point.launch.fills) experiment::check_one_wave(point, gpu.resident_blocks(launch));
      run = gpu.checksum(launch);
    });
    expected_us += launches_of_a_point * ((run ? run->microseconds : 0) + us_between_launches);
    if (!point.reads() || !experiment::no_checksum_reason(point).empty()) run.reset();
  }
  return batch;
}

void count_and_time_batch(Batch& batch, const Instruments& with, const Progress& progress) {
  std::vector<const measuring::Launchable*> all(batch.launches.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = &batch.launches[i];
  measuring::count_and_time(with.gpu.executor(), with.counters, all, batch.results, progress);
  if (with.nvprof != nullptr) with.nvprof->add_counts(batch.launches, batch.results);
}

}  // namespace

void measure_in_batches(const std::vector<Task>& tasks, const Instruments& with, Watchdog& watchdog,
                        const Progress& progress, const std::function<void()>& save) {
  const char* last_stage = with.probes != nullptr ? "timing loads" : "checking sums";
  experiment::ChecksumCalculator calculator;
  for (std::size_t next = 0; next < tasks.size() && !watchdog.interrupted();) {
    watchdog.be_patient(true);
    with.gpu.executor().watch_for_sharing();
    Batch batch = begin_batch(tasks, next, with.gpu, watchdog, progress);
    const std::size_t size = batch.launches.size();
    watchdog.be_patient(size > 1);
    const Progress within = [&](std::string_view stage, std::size_t done, std::size_t total) {
      progress(stage, next + (total > 0 ? done * size / total : 0), tasks.size());
    };

    count_and_time_batch(batch, with, within);
    std::vector<std::vector<Metrics>> by_stream =
        count_by_stream(std::span(tasks).subspan(next, size), batch.launches, batch.results, with, within);
    std::vector<experiment::ProbeResult> probes(size);
    std::vector<std::uint32_t> sums(size);
    for (std::size_t i = 0; i < size; ++i) {
      const Task& task = tasks[next + i];
      measuring::LaunchResult& result = batch.results[i];
      within(last_stage, i, size);
      const Heartbeat heartbeat = watchdog.host_work("working out the checksum", progress);
      const auto host_sum = [&](const experiment::ChecksumRun& run) {
        return calculator.expected(task.point, run.buffers, heartbeat);
      };
      measuring::recording_error(result, [&] {
        if (batch.checksums[i]) sums[i] = host_sum(*batch.checksums[i]);
        if (with.probes != nullptr && task.point.reads())
          probes[i] = with.probes->run(task.point, task.evidence.traffic, host_sum);
        if (with.monitor != nullptr)
          result.metrics.merge(with.monitor->estimate(with.gpu.executor(), batch.launches[i]));
      });
    }
    const bool shared = with.gpu.executor().was_shared();

    const auto held = watchdog.lock();
    for (std::size_t i = 0; i < size; ++i) {
      Evidence& evidence = tasks[next++].evidence;
      evidence.measurement = std::move(batch.results[i]);
      evidence.measurement.shared = shared;
      evidence.probe = std::move(probes[i]);
      evidence.by_access = std::move(by_stream[i]);
      if (batch.checksums[i]) evidence.gpu_checksum = batch.checksums[i]->sum;
      evidence.host_checksum = sums[i];
    }
    if (next < tasks.size()) save();
  }
  watchdog.be_patient(false);
}

}  // namespace cacheprobe::run
