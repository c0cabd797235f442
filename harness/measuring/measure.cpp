#include "measuring/measure.h"

#include <stdexcept>

#include "core/support/text.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/traffic.h"
#include "measuring/counting.h"
#include "measuring/timing.h"

namespace cacheprobe::measuring {
namespace {

// The whole of the job, and then each phase if there are several.
void add_spans(std::vector<Span>& spans, const Job& job) {
  const std::size_t phases = job.kernel->phases;
  spans.push_back({&job, 0, phases});
  for (std::size_t i = 0; phases > 1 && i < phases; ++i) spans.push_back({&job, i, i + 1});
}

Metrics span_metrics(CounterSource& source, const Span& span, const Readings& readings) {
  const Job& job = *span.job;
  const experiment::Point& point = *job.point;
  const bool whole = span.end - span.begin == job.kernel->phases;
  const std::vector<experiment::Phase> phases = point.phases();
  const experiment::Workload& part = whole ? static_cast<const experiment::Workload&>(point) : phases[span.begin];
  Circumstances circumstances{
      .after_other_passes = point.launch.warmup > 0 || span.begin > 0,
      .prefetches = part.any(&experiment::Stream::prefetches),
      .pinned = part.any([](const experiment::Stream& s) { return s.memory == Memory::pinned; })};
  for (std::size_t i = span.begin; i < span.end; ++i)
    circumstances.table_sectors += static_cast<double>(experiment::table_sectors(phases[i]));
  Metrics metrics = counter_metrics(readings, circumstances);
  for (const std::string& name : job.further) {
    if (!readings.further.contains(name)) metrics.absent[name] = source.missing_counter(name);
  }
  return whole ? metrics : metrics.under(phases[span.begin].name() + ".");
}

// Far hits are scaled by what DRAM supplied for them, which differs from phase to phase. So the launch's L2 hit rate
// is that of its phases.
void add_up_l2_hits(Metrics& metrics, const std::vector<experiment::Phase>& phases) {
  const std::string name = "l2_hit_rate";
  const double all = metrics.values.at("l2_read_sectors").value;
  Metric sum{0, Source::counter};
  double sectors = 0;
  for (const experiment::Phase& phase : phases) {
    const double own = metrics.values.at(phase.name() + ".l2_read_sectors").value;
    if (const Metric* rate = metrics.find(phase.name() + "." + name)) {
      sum.value += own * rate->value;
      sum.uncertainty += own * rate->uncertainty;
      sectors += own;
    } else if (own > all / 200) {
      metrics.values.erase(name);
      metrics.absent[name] = metrics.absent.at(phase.name() + "." + name);
      return;
    }
  }
  if (sectors > 0)
    metrics.merge({{{name, {sum.value / sectors, Source::counter, {}, {}, sum.uncertainty / sectors}}}, {}});
}

void count_jobs(CounterSource& source, const std::vector<Job>& jobs, std::vector<JobResult>& measurements,
                const Progress& progress) {
  std::vector<Span> spans;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (measurements[i].error.empty()) add_spans(spans, jobs[i]);
  }
  JobResult batch;
  std::vector<Readings> readings;
  recording_error(batch, [&] { readings = read_counters(source, spans, progress); });
  for (std::size_t i = 0; i < spans.size(); ++i) {
    JobResult& measurement = measurements[static_cast<std::size_t>(spans[i].job - jobs.data())];
    if (!batch.error.empty()) measurement.error = batch.error;
    recording_error(measurement, [&] { measurement.metrics.merge(span_metrics(source, spans[i], readings[i])); });
    const bool is_last_phase = spans[i].begin > 0 && spans[i].end == spans[i].job->kernel->phases;
    if (is_last_phase && measurement.error.empty()) add_up_l2_hits(measurement.metrics, spans[i].job->point->phases());
  }
}

// On a GPU whose rules the plan does not know, "fill" would otherwise run in waves and overstate its hits.
void check_one_wave(Executor& executor, const Job& job) {
  const std::uint64_t resident = executor.resident_blocks(job);
  if (job.point->launch.blocks <= resident * job.point->target->sms) return;
  throw std::runtime_error(
      formatted(R"(the driver runs {0} blocks on an SM where "fill" has {1}; set launch.blocks = "{0}*SM")", resident,
                job.point->launch.resident_blocks));
}

}  // namespace

JobResult first_launch(Executor& executor, const Job& job) {
  JobResult result;
  recording_error(result, [&] {
    if (job.point->launch.fills) check_one_wave(executor, job);
    ChecksumRun run = executor.checksum(job);
    result.launch_us = run.microseconds;
    if (job.point->loads() && experiment::no_checksum_reason(*job.point).empty()) result.checksum = std::move(run);
  });
  return result;
}

void count_and_time(Executor& executor, CounterSource* counters, const std::vector<Job>& jobs,
                    std::vector<JobResult>& measurements, const Progress& progress) {
  if (counters != nullptr) count_jobs(*counters, jobs, measurements, progress);
  Timer timer(executor);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    progress("timing", i, jobs.size());
    recording_error(measurements[i], [&] { measurements[i].metrics.merge(timer.measure(jobs[i])); });
  }
}

}  // namespace cacheprobe::measuring
