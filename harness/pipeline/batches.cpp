#include "pipeline/batches.h"

#include "plan/checksum.h"
#include "plan/walk.h"

namespace cacheprobe {
namespace {

struct Batch {
  std::vector<Job> jobs;
  std::vector<JobResult> results;
};

// As if each access of a thread took a microsecond.
bool may_take_seconds(const Point& point) {
  double microseconds = 0;
  for (const Phase& phase : point.phases()) {
    const Schedule schedule = make_schedule(phase);
    const double accesses = static_cast<double>(schedule.accesses) * static_cast<double>(schedule.copies) *
                            static_cast<double>(phase.launch.passes + phase.launch.warmup) *
                            static_cast<double>(phase.streams.size());
    const std::uint64_t threads = phase.launch.blocks_in_a_wave(*point.target) * phase.launch.threads;
    microseconds += accesses / static_cast<double>(threads);
  }
  return microseconds > 1e6;
}

Batch begin_batch(const Work& work, std::size_t first, Bench& bench, const Watch& watch, const Progress& progress) {
  constexpr double budget_us = 8e6;
  constexpr double launches_of_a_point = 25;
  constexpr double us_between_launches = 200;
  Batch batch;
  double expected_us = 0;
  for (std::size_t i = first; i < work.jobs.size() && expected_us < budget_us && !watch.interrupted(); ++i) {
    if (i > first && may_take_seconds(*work.jobs[i].point)) break;
    progress("checksumming", i, work.jobs.size());
    batch.jobs.push_back(work.jobs[i]);
    batch.results.push_back(first_launch(bench, work.jobs[i]));
    expected_us += launches_of_a_point * (batch.results.back().launch_us + us_between_launches);
  }
  return batch;
}

void add_nvprof_counts(Batch& batch, const NvprofCounters& nvprof) {
  std::vector<const Job*> jobs;
  for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
    if (batch.results[i].error.empty()) jobs.push_back(&batch.jobs[i]);
  }
  JobResult all;
  std::vector<Metrics> counted(jobs.size());
  recording_error(all, [&] { counted = nvprof.read(jobs); });
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    JobResult& result = batch.results[static_cast<std::size_t>(jobs[i] - batch.jobs.data())];
    result.metrics.merge(counted[i]);
    result.error = all.error;
  }
}

}  // namespace

void measure_in_batches(const Work& work, const Instruments& with, Watch& watch, const Progress& progress,
                        const std::function<void()>& save) {
  ChecksumCalculator calculator;
  for (std::size_t next = 0; next < work.jobs.size() && !watch.interrupted();) {
    watch.be_patient(true);
    bool shared = with.bench.is_shared();
    Batch batch = begin_batch(work, next, with.bench, watch, progress);
    const std::size_t size = batch.jobs.size();
    watch.be_patient(size > 1);
    const Progress within = [&](std::string_view stage, std::size_t done, std::size_t total) {
      progress(stage, next + (total > 0 ? done * size / total : 0), work.jobs.size());
    };

    count_and_time(with.bench, with.counters, batch.jobs, batch.results, within);
    if (with.nvprof != nullptr) add_nvprof_counts(batch, *with.nvprof);
    std::vector<TwinResult> twins(size);
    std::vector<std::uint32_t> sums(size);
    for (std::size_t i = 0; i < size; ++i) {
      const Job& job = batch.jobs[i];
      JobResult& result = batch.results[i];
      within(with.twins != nullptr ? "timing loads" : "checking sums", i, size);
      const Heartbeat heartbeat = watch.host_work("working out the checksum", progress);
      const HostChecksum host_sum = [&](const ChecksumRun& run) {
        return calculator.expected(*job.point, run.buffers, heartbeat);
      };
      recording_error(result, [&] {
        if (result.checksum) sums[i] = host_sum(*result.checksum);
        if (with.twins != nullptr && job.point->loads())
          twins[i] = with.twins->run(with.bench, job, work.evidence[next + i]->traffic, host_sum);
        if (with.monitor != nullptr) result.metrics.merge(with.monitor->estimate(with.bench, job));
      });
    }
    shared = shared || with.bench.is_shared();

    const auto held = watch.lock();
    for (std::size_t i = 0; i < size; ++i) {
      Evidence& evidence = *work.evidence[next++];
      evidence.measurement = std::move(batch.results[i]);
      evidence.measurement.shared = shared;
      evidence.twin = std::move(twins[i]);
      evidence.host_checksum = sums[i];
    }
    if (next < work.jobs.size()) save();
  }
  watch.be_patient(false);
}

}  // namespace cacheprobe
