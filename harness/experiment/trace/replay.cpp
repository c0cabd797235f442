#include "experiment/trace/replay.h"

#include <algorithm>
#include <cmath>

#include "core/support/error.h"
#include "core/support/names.h"
#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/trace/residency.h"
#include "experiment/trace/sites.h"
#include "experiment/trace/trace_requests.h"
#include "model/machine.h"
#include "model/model.h"

namespace cacheprobe::experiment {
namespace {

std::size_t access_of_site(const KernelSource& source, const TraceSite& site) {
  const auto has_it = [&](const KernelAccess& access) { return contains(access.ids, site.instruction); };
  const auto found = std::ranges::find_if(source.accesses, has_it);
  if (found == source.accesses.end())
    throw Unavailable("the trace has an instruction that makes no access in the code for this GPU");
  return static_cast<std::size_t>(found - source.accesses.begin());
}

model::CacheBehaviour behaviour_of_site(const KernelPoint& point, std::size_t index, const TraceSite& site, int arch) {
  const KernelAccess& access = point.source->accesses[index];
  const std::optional<Policy>& given = point.policies.at(index);
  if (access.has_mixed_hint && !given) {
    throw Unavailable(formatted("{} has a cache hint that is for a fraction or cannot be read; give it a policy",
                                point.label(index)));
  }
  Access made;
  if (access.instructions.empty()) {
    const bool returns = code::instruction_of(point.source->ptx.module, site.instruction).opcode.starts_with("atom");
    made.op = returns ? Op::atom : Op::red;
  } else {
    made = access.own.value_or(access.instructions.front().access);
  }
  made.policy = given.value_or(made.policy);
  return model::behaviour_of(made, arch);
}

// The counts of one access, or of all.
struct ReplayedCounts {
  model::StreamPrediction counts = {};
  std::uint64_t sectors = 0;
  IndexedTrace::Halves logged = {};

  [[nodiscard]] std::uint64_t unlogged() const { return sectors - logged.early - logged.late; }

  void add(const TraceSite& site, const IndexedTrace::Halves& halves) {
    sectors += site.sectors;
    logged = {.early = logged.early + halves.early, .late = logged.late + halves.late};
  }

  // How many sectors each of those in the log's second half stands for.
  [[nodiscard]] double late_weight() const {
    return logged.late == 0 ? 1 : 1 + static_cast<double>(unlogged()) / static_cast<double>(logged.late);
  }
};

model::StreamPrediction weighted_counts(model::StreamPrediction counts, double weight) {
  for (double* count : {&counts.l1_sectors, &counts.l1_hits, &counts.l2_read_sectors, &counts.l2_hits,
                        &counts.dram_read_bytes, &counts.dram_write_bytes})
    *count *= weight;
  return counts;
}

// A sample says nothing of an access that is mostly made after it, as in a later loop of a kernel with one wave.
bool is_too_little_sampled(const ReplayedCounts& access, const ReplayedCounts& all) {
  constexpr double most_imbalance = 8;
  return access.unlogged() > 0 &&
         (access.logged.late == 0 || access.late_weight() > most_imbalance * all.late_weight());
}

Metric modelled_count(double count) { return {std::round(count), Source::model}; }

// `reads` are the sectors that L2 is asked for, and `misses` those that it lacks.
Metrics modelled_rates(double sectors, double l1_hits, double reads, double misses) {
  Metrics metrics;
  metrics.values = {{"l1_sectors", modelled_count(sectors)}, {"l2_read_sectors", modelled_count(reads)}};
  if (sectors > 0) metrics.values["l1_hit_rate"] = {std::min(1.0, l1_hits / sectors), Source::model};
  if (reads >= 0.5) metrics.values["l2_hit_rate"] = {1 - misses / reads, Source::model};
  metrics.merge({{},
                 {{"l1_hit_rate", "it made no request"},
                  {"l2_hit_rate", sectors > 0 ? "no load reached L2" : "it made no request"}}});
  return metrics;
}

// As with counters, an access's reads are its misses in L1, some of which merge on their way to L2.
Metrics modelled_load(const ReplayedCounts& load) {
  const auto sectors = static_cast<double>(load.sectors);
  const double reads = std::max(0.0, sectors - load.counts.l1_hits);
  const double misses = std::clamp(load.counts.l2_read_sectors - load.counts.l2_hits, 0.0, reads);
  Metrics metrics = modelled_rates(sectors, load.counts.l1_hits, reads, misses);
  metrics.values["l2_miss_bytes"] = modelled_count(std::round(misses) * sector_bytes);
  return metrics;
}

// The figures of the accesses, and of the launch if each access has its own.
void add_modelled_metrics(const KernelPoint& point, const std::vector<ReplayedCounts>& accesses,
                          const ReplayedCounts& all, TracePrediction& prediction) {
  model::StreamPrediction sum;
  double loaded = 0;
  std::string lacking;
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const KernelAccess& access = point.source->accesses[i];
    Metrics& metrics = prediction.by_access.emplace_back();
    const auto sectors = static_cast<double>(accesses[i].sectors);
    sum += accesses[i].counts;
    loaded += access.loads() ? sectors : 0;
    // The lanes of an atomic that share an address count again, by a rule that is not known.
    if (access.loads() || access.listed.op == "store") metrics.values["l1_sectors"] = modelled_count(sectors);
    const bool is_known = !is_too_little_sampled(accesses[i], all);
    if (is_known && access.loads()) metrics = modelled_load(accesses[i]);
    if (is_known || !access.loads()) continue;
    lacking = formatted("the trace was full before it had enough of {}", point.label(i));
    for (const char* name : {"l1_hit_rate", "l2_read_sectors", "l2_hit_rate", "l2_miss_bytes"})
      metrics.absent[name] = lacking;
  }
  Metrics& whole = prediction.whole;
  whole.values["l1_sectors"] = modelled_count(loaded);
  if (lacking.empty())
    whole = modelled_rates(loaded, sum.l1_hits, sum.l2_read_sectors, sum.l2_read_sectors - sum.l2_hits);
  if (std::ranges::none_of(accesses, [&](const auto& access) { return is_too_little_sampled(access, all); })) {
    whole.values["dram_read_bytes"] = modelled_count(sum.dram_read_bytes);
    whole.values["dram_write_bytes"] = modelled_count(sum.dram_write_bytes);
    return;
  }
  if (lacking.empty()) lacking = "the trace was full before it had enough of every access";
  for (const char* name : {"l1_hit_rate", "l2_read_sectors", "l2_hit_rate", "dram_read_bytes", "dram_write_bytes"})
    whole.merge({{}, {{name, lacking}}});
}

}  // namespace

TracePrediction replay_trace(const IndexedTrace& trace, const KernelPoint& point, const Variant& code,
                             const Target& target, CacheState cache) {
  if (const std::string reason = why_untraceable(point); !reason.empty()) throw Unavailable(reason);
  model::check_describable(target);
  if (target.line_bytes != traced_line_bytes)
    throw Unavailable(formatted("a trace has lines of {} bytes, and {} has not", traced_line_bytes, target.name));

  const std::vector<TraceSite>& sites = trace.trace().sites;
  std::vector<std::size_t> owners(sites.size());
  std::vector<model::CacheBehaviour> behaviours(sites.size());
  std::vector<ReplayedCounts> accesses(point.source->accesses.size());
  ReplayedCounts all;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (sites[i].sectors == 0) continue;
    owners[i] = access_of_site(*point.source, sites[i]);
    behaviours[i] = behaviour_of_site(point, owners[i], sites[i], target.arch);
    accesses[owners[i]].add(sites[i], trace.logged_sectors()[i]);
    all.add(sites[i], trace.logged_sectors()[i]);
  }

  model::LaunchDescription launch = describe_residency(point, code, target);
  launch.blocks = trace.blocks();
  launch.cache = cache;
  launch.phases.push_back(describe_trace(trace, behaviours));
  // The log's capacity bounds the work, so the model is to sample no further.
  constexpr std::uint64_t whole_log = std::uint64_t{1} << 56U;
  const model::Prediction predicted = model::predict(launch, target, whole_log);
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (sites[i].sectors == 0) continue;
    ReplayedCounts& access = accesses[owners[i]];
    access.counts += predicted.streams.at(stream_of_site(i, false));
    access.counts += weighted_counts(predicted.streams.at(stream_of_site(i, true)), access.late_weight());
  }

  const auto has_opcode = [&](const char* opcode) { return code.sass.find(opcode) != std::string::npos; };
  TracePrediction prediction{.omits_local_memory = has_opcode(" LDL") || has_opcode(" STL")};
  add_modelled_metrics(point, accesses, all, prediction);
  if (all.unlogged() > 0) {
    prediction.sampling = formatted(
        "The hits are extrapolated from the first {} of the launch's {} sectors, which filled the trace",
        count_text(static_cast<double>(all.sectors - all.unlogged())), count_text(static_cast<double>(all.sectors)));
  }
  if (!predicted.sampling.empty()) prediction.sampling += (all.unlogged() > 0 ? ". " : "") + predicted.sampling;
  return prediction;
}

}  // namespace cacheprobe::experiment
