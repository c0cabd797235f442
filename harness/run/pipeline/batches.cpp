#include "run/pipeline/batches.h"

#include "core/support/number_text.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::run {
namespace {

struct Batch {
  std::vector<measuring::Job> jobs;
  std::vector<measuring::JobResult> results;
};

// As if each access of a thread took a microsecond.
bool may_take_seconds(const experiment::Point& point) {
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

Batch begin_batch(const Work& work, std::size_t first, measuring::Executor& executor, const Watchdog& watchdog,
                  const Progress& progress) {
  constexpr double budget_us = 8e6;
  constexpr double launches_of_a_point = 25;
  constexpr double us_between_launches = 200;
  Batch batch;
  double expected_us = 0;
  for (std::size_t i = first; i < work.jobs.size() && expected_us < budget_us && !watchdog.interrupted(); ++i) {
    if (i > first && may_take_seconds(*work.jobs[i].point)) break;
    progress("checksumming", i, work.jobs.size());
    batch.jobs.push_back(work.jobs[i]);
    batch.results.push_back(measuring::first_launch(executor, work.jobs[i]));
    expected_us += launches_of_a_point * (batch.results.back().launch_us + us_between_launches);
  }
  return batch;
}

void add_nvprof_counts(Batch& batch, const NvprofCounters& nvprof) {
  std::vector<const measuring::Job*> jobs;
  for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
    if (batch.results[i].error.empty()) jobs.push_back(&batch.jobs[i]);
  }
  measuring::JobResult all;
  std::vector<Metrics> counted(jobs.size());
  measuring::recording_error(all, [&] { counted = nvprof.read(jobs); });
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    measuring::JobResult& result = batch.results[static_cast<std::size_t>(jobs[i] - batch.jobs.data())];
    result.metrics.merge(counted[i]);
    result.error = all.error;
  }
}

}  // namespace

void measure_in_batches(const Work& work, const Instruments& with, Watchdog& watchdog, const Progress& progress,
                        const std::function<void()>& save) {
  experiment::ChecksumCalculator calculator;
  for (std::size_t next = 0; next < work.jobs.size() && !watchdog.interrupted();) {
    watchdog.be_patient(true);
    bool shared = with.executor.is_shared();
    Batch batch = begin_batch(work, next, with.executor, watchdog, progress);
    const std::size_t size = batch.jobs.size();
    watchdog.be_patient(size > 1);
    const Progress within = [&](std::string_view stage, std::size_t done, std::size_t total) {
      progress(stage, next + (total > 0 ? done * size / total : 0), work.jobs.size());
    };

    measuring::count_and_time(with.executor, with.counters, batch.jobs, batch.results, within);
    if (with.nvprof != nullptr) add_nvprof_counts(batch, *with.nvprof);
    std::vector<experiment::ProbeResult> probes(size);
    std::vector<std::uint32_t> sums(size);
    for (std::size_t i = 0; i < size; ++i) {
      const measuring::Job& job = batch.jobs[i];
      measuring::JobResult& result = batch.results[i];
      within(with.probes != nullptr ? "timing loads" : "checking sums", i, size);
      const Heartbeat heartbeat = watchdog.host_work("working out the checksum", progress);
      const HostChecksum host_sum = [&](const measuring::ChecksumRun& run) {
        return calculator.expected(*job.point, run.buffers, heartbeat);
      };
      measuring::recording_error(result, [&] {
        if (result.checksum) sums[i] = host_sum(*result.checksum);
        if (with.probes != nullptr && job.point->loads())
          probes[i] = with.probes->run(with.executor, job, work.evidence[next + i]->traffic, host_sum);
        if (with.monitor != nullptr) result.metrics.merge(with.monitor->estimate(with.executor, job));
      });
    }
    shared = shared || with.executor.is_shared();

    const auto held = watchdog.lock();
    for (std::size_t i = 0; i < size; ++i) {
      experiment::Evidence& evidence = *work.evidence[next++];
      evidence.measurement = std::move(batch.results[i]);
      evidence.measurement.shared = shared;
      evidence.probe = std::move(probes[i]);
      evidence.host_checksum = sums[i];
    }
    if (next < work.jobs.size()) save();
  }
  watchdog.be_patient(false);
}

}  // namespace cacheprobe::run
