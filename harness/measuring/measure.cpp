#include "measuring/measure.h"

#include <span>

#include "core/support/text.h"
#include "measuring/counting.h"
#include "measuring/timing.h"

namespace cacheprobe::measuring {
namespace {

// A generated kernel reads index tables with `atom`, and its blocks wait for each other with it between phases.
void withhold_mixed_atomics(Metrics& metrics, const LaunchFacts& facts, double table_sectors) {
  const bool waits = facts.phases.size() > 1 && facts.blocks > 1;
  if (!facts.others.atoms || (!waits && table_sectors == 0)) return;
  for (const char* name : {"atomic_instructions", "atomic_sectors"}) {
    metrics.values.erase(name);
    metrics.absent[name] = formatted("the counters cannot tell its atomics from those that {}",
                                     waits ? "make its blocks wait between phases" : "read its index table");
  }
}

void explain_other_metrics(Metrics& metrics, const OtherAccesses& others) {
  const std::vector<std::string> wanted = others.counter_names();
  for (const OtherMetric& metric : other_metrics) {
    const std::string reason = contains(wanted, metric.counter)
                                   ? formatted("this chip has no counter {}", metric.counter)
                                   : formatted("the kernel has no {}", metric.instruction);
    metrics.merge({{}, {{metric.name, reason}}});
  }
}

// `phases` are those that the readings cover: all of the launch's, or one.
Metrics span_metrics(CounterSource& source, const Launchable& work, std::span<const PhaseFacts> phases,
                     const Readings& readings) {
  const LaunchFacts& facts = work.facts();
  Circumstances circumstances{.after_other_passes = facts.warms_up || phases.data() != facts.phases.data()};
  for (const PhaseFacts& phase : phases) {
    circumstances.prefetches = circumstances.prefetches || phase.prefetches.value_or(false);
    circumstances.pinned = circumstances.pinned || phase.pinned;
    circumstances.table_sectors += phase.table_sectors;
  }
  Metrics metrics = counter_metrics(readings, circumstances);
  if (!phases.front().prefetches.has_value()) {
    // Finding out takes more launches, so it is done only where a prefetch would matter.
    circumstances.prefetches = true;
    const Metrics if_prefetching = counter_metrics(readings, circumstances);
    if (if_prefetching.absent != metrics.absent && makes_prefetches(source, work)) {
      metrics = if_prefetching;
      metrics.absent["l2_hit_rate"] = prefetch_hits_reason;
    }
  }
  withhold_mixed_atomics(metrics, facts, circumstances.table_sectors);
  for (const std::string& name : facts.further_counters) {
    if (!readings.further.contains(name)) metrics.absent[name] = source.missing_counter(name);
  }
  return metrics;
}

// Far hits are scaled by what DRAM supplied for them, which differs from phase to phase. So the launch's L2 hit rate
// is the weighted mean of its phases' rates.
void add_up_l2_hits(Metrics& metrics, const std::vector<PhaseFacts>& phases) {
  const std::string name = "l2_hit_rate";
  const double all = metrics.values.at("l2_read_sectors").value;
  Metric sum{0, Source::counter};
  double sectors = 0;
  for (const PhaseFacts& phase : phases) {
    const double own = metrics.values.at(phase.name + ".l2_read_sectors").value;
    if (const Metric* rate = metrics.find(phase.name + "." + name)) {
      sum.value += own * rate->value;
      sum.uncertainty += own * rate->uncertainty;
      sectors += own;
    } else if (own > all / 200) {
      metrics.values.erase(name);
      metrics.absent[name] = metrics.absent.at(phase.name + "." + name);
      return;
    }
  }
  if (sectors > 0)
    metrics.merge({{{name, {sum.value / sectors, Source::counter, {}, {}, sum.uncertainty / sectors}}}, {}});
}

void count_launches(CounterSource& source, const std::vector<const Launchable*>& launches,
                    std::vector<LaunchResult>& results, const Progress& progress) {
  std::vector<const Launchable*> sound;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (results[i].error.empty()) sound.push_back(launches[i]);
  }
  LaunchResult batch;
  std::vector<std::vector<Readings>> readings;
  recording_error(batch, [&] { readings = read_counters(source, sound, progress); });
  for (std::size_t i = 0, next = 0; i < launches.size(); ++i) {
    LaunchResult& result = results[i];
    if (result.error.empty()) result.error = batch.error;
    recording_error(result, [&] { result.metrics.merge(counted_metrics(source, *launches[i], readings[next++])); });
  }
}

}  // namespace

Metrics counted_metrics(CounterSource& source, const Launchable& work, const std::vector<Readings>& readings) {
  const std::vector<PhaseFacts>& phases = work.facts().phases;
  Metrics metrics = span_metrics(source, work, phases, readings.front());
  explain_other_metrics(metrics, work.facts().others);
  if (phases.size() == 1) return metrics;
  for (std::size_t i = 0; i < phases.size(); ++i)
    metrics.merge(span_metrics(source, work, {&phases[i], 1}, readings.at(i + 1)).under(phases[i].name + "."));
  add_up_l2_hits(metrics, phases);
  return metrics;
}

void count_and_time(Executor& executor, CounterSource* counters, const std::vector<const Launchable*>& launches,
                    std::vector<LaunchResult>& results, const Progress& progress) {
  if (counters != nullptr) count_launches(*counters, launches, results, progress);
  Timer timer(executor);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    progress("timing", i, launches.size());
    recording_error(results[i], [&] { results[i].metrics.merge(timer.measure(*launches[i])); });
  }
}

}  // namespace cacheprobe::measuring
