#include "run/pipeline/by_access.h"

#include <deque>

#include "core/support/names.h"
#include "core/support/text.h"
#include "experiment/judge/gather.h"
#include "measuring/by_load.h"

namespace cacheprobe::run {
namespace {

using experiment::KernelAccess;
using experiment::KernelLaunch;
using measuring::Tagging;

// The loads of one launch, or of one of its phases.
struct LoadsToCount {
  std::size_t launch = 0;
  std::size_t phase = 0;
  std::string prefix = {};               // Of the phase's metrics.
  std::vector<std::size_t> places = {};  // Each load's index among the accesses.
  std::vector<measuring::CountedLoad> loads = {};
  std::vector<const measuring::Launchable*> variants = {};  // For each tagging; null for one that cannot be made.
};

std::optional<double> known_sectors(const measuring::CountedLoad& load) {
  return load.passes_l1_by ? std::nullopt : std::optional(load.l1_sectors);
}

// A failure here leaves the launch's own figures as they are.
void count_loads(const std::vector<LoadsToCount>& all, measuring::CounterSource& source,
                 std::vector<measuring::LaunchResult>& results, std::vector<std::vector<Metrics>>& by_access,
                 const Progress& progress) {
  std::vector<measuring::PhaseOfLaunch> wanted;
  for (const LoadsToCount& each : all) {
    for (const measuring::Launchable* variant : each.variants) {
      if (variant != nullptr) wanted.push_back({variant, each.phase});
    }
  }
  measuring::LaunchResult counting;
  counting.error = all.empty() ? "" : measuring::no_class_counters(source);
  std::vector<measuring::ClassSamples> counts;
  measuring::recording_error(counting, [&] { counts = measuring::count_by_class(source, wanted, progress); });

  auto next = counts.begin();
  for (const LoadsToCount& each : all) {
    std::vector<Metrics> metrics = transformed(each.loads, [&](const measuring::CountedLoad& load) {
      return measuring::uncounted_load(known_sectors(load), counting.error);
    });
    if (counting.error.empty()) {
      const auto samples_of = [&](const auto* variant) {
        return variant != nullptr ? *next++ : measuring::ClassSamples();
      };
      metrics = measuring::by_load(each.loads, transformed(each.variants, samples_of));
      const Metrics sum = measuring::sum_of_loads(transformed(metrics, [](const Metrics& own) { return &own; }));
      measuring::refine_l2_hit_rate(results[each.launch].metrics, each.prefix, sum);
    }
    for (std::size_t i = 0; i < metrics.size(); ++i) by_access[each.launch][each.places[i]] = std::move(metrics[i]);
  }
}

std::vector<LoadsToCount> loading_phases(std::size_t launch, const Task& task) {
  std::vector<LoadsToCount> all;
  const std::vector<experiment::Phase> phases = task.point.phases();
  for (std::size_t p = 0; p < phases.size(); ++p) {
    // L2 counts what bulk copies and textures read among the loads' sectors, in classes that no tag here sets apart.
    if (phases[p].any(&Stream::copies_in_bulk) || phases[p].any(&Stream::reads_texture)) continue;
    LoadsToCount each{.launch = launch, .phase = p, .prefix = phases.size() > 1 ? phases[p].name() + "." : ""};
    for (const Stream& stream : phases[p].streams) {
      if (!stream.loads()) continue;
      const std::optional<Hint> hint = hint_of(stream.access);
      each.places.push_back(stream.index);
      each.loads.push_back({.policy = as_compiled(stream.access, task.point.target->code_arch()).policy,
                            .has_mixed_classes = stream.persist > 0 || (hint && hint->sixteenths < 16),
                            .l1_sectors = static_cast<double>(task.evidence.traffic.at(stream.index).sectors)});
    }
    if (each.loads.size() > 1) all.push_back(std::move(each));
  }
  return all;
}

Point tagged_point(Point point, const LoadsToCount& each, const Tagging& tagging) {
  for (std::size_t i = 0; i < tagging.size(); ++i) {
    if (!tagging[i]) continue;
    point.streams[each.places[i]].access.policy = *tagging[i];
    point.streams[each.places[i]].access.fraction = 1;
  }
  return point;
}

// The sectors of each access of an own kernel. Bulk copies and textures count in L2 too, so they are among the loads.
LoadsToCount loads_of_kernel(std::size_t index, const KernelLaunch& launch, const cuda::InstructionCounts& counts,
                             std::vector<Metrics>& by_access) {
  const experiment::KernelPoint& point = *launch.point();
  LoadsToCount each{.launch = index};
  for (std::size_t i = 0; i < point.source->accesses.size(); ++i) {
    const KernelAccess& access = point.source->accesses[i];
    double sectors = 0;
    for (const std::uint32_t offset : launch.code().offsets.at(i))
      sectors += counts.contains(offset) ? static_cast<double>(counts.at(offset)) : 0;
    const bool passes_l1_by = access.reads_in_bulk() || access.listed.op == "texture";
    if (access.loads() || passes_l1_by) {
      Access own = access.own.value_or(Access());
      own.policy = point.policies[i].value_or(own.policy);
      each.places.push_back(i);
      each.loads.push_back({.policy = as_compiled(own, point.source->arch).policy,
                            .has_mixed_classes = access.has_mixed_hint && !point.policies[i],
                            .l1_sectors = passes_l1_by ? 0 : sectors,
                            .passes_l1_by = passes_l1_by,
                            .takes_tag = access.reads_in_bulk() && access.own});
    } else if (access.may_write() && !access.is_bulk) {
      by_access[i].values["l1_sectors"] = {sectors, Source::counter};
    }
  }
  return each;
}

// None if the tagging is of an access that takes no policy.
std::optional<experiment::Policies> tagged_policies(const experiment::KernelPoint& point, const LoadsToCount& each,
                                                    const Tagging& tagging) {
  experiment::Policies policies = point.policies;
  for (std::size_t i = 0; i < tagging.size(); ++i) {
    if (!tagging[i]) continue;
    if (!point.source->accesses[each.places[i]].own) return std::nullopt;
    policies[each.places[i]] = tagging[i];
  }
  return policies;
}

// `kept` owns the new launches.
void add_tagged_launches(LoadsToCount& each, const KernelLaunch& launch, experiment::KernelGpu& gpu,
                         experiment::Variants& made, std::deque<KernelLaunch>& kept) {
  const std::vector<Tagging> taggings = measuring::taggings_for(each.loads);
  for (const Tagging& tagging : std::span(taggings).subspan(1)) {
    const auto policies = tagged_policies(*launch.point(), each, tagging);
    const auto code = policies ? made.of({*policies}).front() : nullptr;
    const bool is_fit =
        code && code->error.empty() && code->audit.verdict <= std::max(Verdict::unchecked, launch.code().audit.verdict);
    each.variants.push_back(is_fit ? &kept.emplace_back(gpu, launch.point(), code, launch.facts()) : nullptr);
  }
}

}  // namespace

std::string why_no_tags(const experiment::KernelPoint& point) {
  if (point.has_window())
    return "the launch has an access policy window, which puts loads in the classes of L2 by which they are told apart";
  return point.source->cubin ? "a kernel with no PTX has hit rates only by buffer, as no load can be tagged" : "";
}

std::vector<std::vector<Metrics>> count_by_stream(std::span<const Task> tasks,
                                                  const std::vector<StreamLaunch>& launches,
                                                  std::vector<measuring::LaunchResult>& results,
                                                  const Instruments& with, const Progress& progress) {
  std::vector<std::vector<Metrics>> by_stream(tasks.size());
  if (!with.counts_here()) return by_stream;
  std::vector<LoadsToCount> all;
  KernelSet kernels;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    // The classes of L2's reads leave out the system slices, so a pinned stream would seem never to miss.
    if (launches[i].facts().uses_system_l2) continue;
    // The sectors of a stream are the plan's, so the counters must have confirmed them.
    const Metric* counted = results[i].metrics.find("l1_sectors");
    const Metrics planned = experiment::planned_metrics(tasks[i].point, tasks[i].evidence.traffic);
    if (!results[i].error.empty() || counted == nullptr || counted->value != planned.find("l1_sectors")->value)
      continue;
    for (LoadsToCount& each : loading_phases(i, tasks[i])) {
      by_stream[i].resize(tasks[i].point.streams.size());
      for (const Tagging& tagging : measuring::taggings_for(each.loads))
        kernels.entry_for(tagged_point(tasks[i].point, each, tagging));
      all.push_back(std::move(each));
    }
  }
  if (all.empty() || !measuring::no_class_counters(*with.counters).empty())
    return std::vector<std::vector<Metrics>>(tasks.size());
  progress("compiling tagged kernels", 0, 0);
  kernels.compile_new(with.toolchain);
  kernels.audit(with.toolchain);

  std::deque<StreamLaunch> variants;
  for (LoadsToCount& each : all) {
    const Task& task = tasks[each.launch];
    for (const Tagging& tagging : measuring::taggings_for(each.loads)) {
      const Point point = tagged_point(task.point, each, tagging);
      const KernelSet::Entry& entry = kernels.entry_for(point);
      const bool is_fit =
          entry.is_compiled() && (entry.audit.verdict == Verdict::ok || entry.audit.verdict == Verdict::modifier_lost);
      each.variants.push_back(
          each.variants.empty()
              ? &launches[each.launch]
              : (is_fit ? &variants.emplace_back(with.gpu, point, entry.compiled(), task.options) : nullptr));
    }
  }
  count_loads(all, *with.counters, results, by_stream, progress);
  return by_stream;
}

std::vector<std::vector<Metrics>> count_by_access(experiment::KernelGpu& gpu, const std::vector<KernelLaunch>& launches,
                                                  std::vector<measuring::LaunchResult>& results,
                                                  const Progress& progress) {
  const std::shared_ptr<const experiment::KernelSource>& source = launches.front().point()->source;
  std::vector<std::vector<Metrics>> by_access(launches.size());
  std::vector<LoadsToCount> all;
  std::vector<experiment::Policies> wanted;
  const std::string untaggable = why_no_tags(*launches.front().point());
  const bool can_tag = untaggable.empty() && measuring::no_class_counters(gpu.executor()).empty();
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!results[i].error.empty()) continue;
    by_access[i].resize(source->accesses.size());
    measuring::LaunchResult counting;
    measuring::recording_error(counting, [&] {
      all.push_back(loads_of_kernel(i, launches[i], gpu.executor().count_sectors(launches[i]), by_access[i]));
    });
    if (!counting.error.empty()) {
      by_access[i].assign(source->accesses.size(), measuring::uncounted_load({}, counting.error));
      continue;
    }
    for (const Tagging& tagging : measuring::taggings_for(all.back().loads)) {
      if (const auto policies = tagged_policies(*launches[i].point(), all.back(), tagging); policies && can_tag)
        wanted.push_back(*policies);
    }
  }
  progress("compiling tagged kernels", 0, 0);
  experiment::Variants made(source);
  static_cast<void>(made.of(wanted));

  std::deque<KernelLaunch> variants;
  for (LoadsToCount& each : all) {
    each.variants = {&launches[each.launch]};
    if (can_tag) add_tagged_launches(each, launches[each.launch], gpu, made, variants);
  }
  if (untaggable.empty()) count_loads(all, gpu.executor(), results, by_access, progress);
  for (std::size_t i = 0; !untaggable.empty() && i < all.size(); ++i) {
    for (std::size_t k = 0; k < all[i].loads.size(); ++k)
      by_access[all[i].launch][all[i].places[k]] =
          measuring::uncounted_load(known_sectors(all[i].loads[k]), untaggable);
  }
  for (std::vector<Metrics>& metrics : by_access) {
    for (std::size_t i = 0; i < metrics.size(); ++i) {
      const KernelAccess& access = source->accesses[i];
      if (access.listed.op == "texture")
        metrics[i] = measuring::uncounted_load({}, "a texture takes no tag, so only the whole launch has its figures");
      if (access.reads_in_bulk() && source->cubin)
        metrics[i] = measuring::uncounted_load({}, "a bulk copy can be tagged only in PTX, and this kernel has none");
    }
  }
  return by_access;
}

}  // namespace cacheprobe::run
