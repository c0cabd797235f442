#include "run/tune/tune.h"

#include <set>

#include "core/support/files.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "cuda/handles.h"
#include "run/pipeline/planning.h"
#include "run/pipeline/session.h"
#include "run/pipeline/watchdog.h"
#include "run/tune/kernel_timer.h"
#include "run/tune/stream_timer.h"

namespace cacheprobe::run {
namespace {

bool names_a_policy(const std::string& key) { return key == "case" || key.ends_with(".policy"); }

std::string label_of(const Plan& plan, const std::vector<Point>& baselines, const Point& point) {
  std::vector<std::string> parts;
  for (const std::string& axis : plan.axes) {
    const auto differs = [&](const Point& other) { return other.value_on(axis) != point.value_on(axis); };
    if (std::any_of(baselines.begin(), baselines.end(), differs))
      parts.push_back(formatted("{} = {}", axis, value_text(axis, *point.param(axis))));
  }
  return joined(parts, ", ");
}

// The config's expectations are about its own policies, so they are left out.
Plan comparison_of(const Plan& plan, const std::string& label, const Point& baseline, const SearchResult& search,
                   GpuCandidateTimer& timer) {
  Plan comparison{
      plan.name, label.empty() ? plan.description : label, plan.config_text, plan.target, {"case"}, plan.counters, {}};
  const auto add = [&](const char* name, Point point) {
    std::erase_if(point.params, [](const auto& param) { return param.first == "case"; });
    point.params.emplace(point.params.begin(), "case", name);
    comparison.points.push_back({std::move(point), {}, ""});
  };
  add("baseline", baseline);
  if (search.winner) add("winner", timer.point_with(*search.winner));
  return comparison;
}

std::unique_ptr<GpuCandidateTimer> timer_for(const Point& point, GpuSession& session, const Toolchain& toolchain,
                                             const Progress& progress) {
  if (point.own) return std::make_unique<KernelTimer>(session.kernels(), point, progress);
  return std::make_unique<StreamTimer>(session.streams(), point, toolchain, progress);
}

// The executor must make no launch after the watchdog has ended.
std::unique_ptr<Watchdog> watch_launches(measuring::GpuExecutor& executor, const RunOptions& options) {
  const auto give_up = [&options](Cut cause, std::optional<std::size_t> /*number*/) {
    if (cause == Cut::interrupt) Interrupts::obey();
    options.abandon(formatted("a launch ran past the time limit of {:g} s", options.time_limit_s.value()));
  };
  auto watchdog = std::make_unique<Watchdog>(options.time_limit_s, options.abandon ? give_up : Watchdog::GiveUp());
  executor.watch().report_to(
      [watching = watchdog.get()](const measuring::Launchable* work) { watching->launching(work); });
  return watchdog;
}

void refuse_if_shared(bool is_shared) {
  if (is_shared)
    throw Unavailable(
        "another process is using the GPU, or its clock is unsteady, so times cannot be compared; tune on an idle GPU");
}

// A user's kernel may have dozens of accesses.
Tuning with_changes_alone(Tuning tuning, const std::vector<TunableAccess>& accesses) {
  for (Tuning::Finalist& finalist : tuning.finalists) {
    for (const TunableAccess& access : accesses) {
      if (finalist.policies.at(access.name) == access.own.name()) finalist.policies.erase(access.name);
    }
  }
  return tuning;
}

// None unless the comparison is of a captured launch, and has a winner.
std::optional<TunedCode> tuned_code_of(const Plan& comparison) {
  const std::shared_ptr<const experiment::KernelPoint>& winner = comparison.points.back().point.own;
  if (comparison.points.size() < 2 || !winner || !winner->capture) return std::nullopt;
  return TunedCode{
      .kernel = winner->capture->kernel,
      .arch = winner->source->arch,
      .image = winner->capture->image,
      .code_digest = memory_digest(read_file(winner->source->request.file)),
      .policies = transformed(winner->policies, [](const auto& policy) { return policy ? policy->name() : ""; })};
}

cuda::Gpu gpu_for(const Config& config, int device) {
  const cuda::GpuOrNone found = cuda::look_for_gpu(device);
  if (found.gpu) return *found.gpu;
  // A mistake in the config is reported before the lack of a GPU.
  static_cast<void>(baselines_of(experiment::make_plan(config, load_target(default_target))));
  throw Unavailable("tune compares times, which only a GPU gives: " + found.reason);
}

}  // namespace

std::vector<Point> baselines_of(const Plan& plan) {
  std::vector<Point> baselines;
  std::set<Params> seen;
  for (const experiment::PlannedPoint& planned : plan.points) {
    if (!planned.point.local || !planned.unsupported.empty()) continue;
    Params rest = planned.point.params;
    // What "fill" stands for, and the keys that follow it by default, can differ by policy.
    const auto follows_policy = [&](const std::string& key) {
      const bool follows_fill = key == "launch.blocks" || key == "launch.carveout" || key.ends_with(".step_stride");
      return follows_fill && planned.point.launch.fills && (key == "launch.blocks" || !contains(plan.axes, key));
    };
    std::erase_if(rest, [&](const auto& param) { return names_a_policy(param.first) || follows_policy(param.first); });
    if (seen.insert(std::move(rest)).second) baselines.push_back(planned.point);
  }
  if (baselines.empty())
    throw InputError(formatted("{} has no point that this GPU can run, so there is nothing to tune", plan.name));
  constexpr std::size_t most_baselines = 16;
  if (baselines.size() > most_baselines) {
    throw InputError(formatted("{} has {} points to tune, and each is a search of its own; pick {} at most with --set",
                               plan.name, baselines.size(), most_baselines));
  }
  return baselines;
}

RunResult tune_config(const Config& config, RunOptions options) try {
  const cuda::Gpu gpu = gpu_for(config, options.device.value_or(0));
  const LocalToolchain toolchain(options.cache);
  // It starts while the config compiles.
  const auto session = std::make_shared<GpuSession>(gpu, options.tries_cupti(), toolchain);
  const Plan plan = compiled_plan(config, gpu.target, toolchain);
  const std::vector<Point> baselines = baselines_of(plan);
  measuring::GpuExecutor& executor = session->streams().executor();
  if (options.counters == Counters::cupti && !session->no_counters().empty()) throw Unavailable(session->no_counters());

  std::vector<Tuning> tunings;
  std::vector<Plan> comparisons;
  for (const Point& baseline : baselines) {
    const std::unique_ptr<Watchdog> watchdog = watch_launches(executor, options);
    const std::unique_ptr<GpuCandidateTimer> timer = timer_for(baseline, *session, toolchain, options.progress);
    refuse_if_shared(executor.watch_for_sharing());
    const SearchResult search = search_policies(timer->accesses(), *timer);
    refuse_if_shared(executor.was_shared());
    tunings.push_back(baseline.own ? with_changes_alone(search.tuning, timer->accesses()) : search.tuning);
    comparisons.push_back(comparison_of(plan, label_of(plan, baselines, baseline), baseline, search, *timer));
  }
  options.backend = Backend::gpu;
  options.falls_back_on_traces = false;  // A tuning is decided by times.
  const std::vector<std::optional<TunedCode>> codes = transformed(comparisons, tuned_code_of);
  RunResult run = run_plans(std::move(comparisons), options, session);
  run.kind = ResultKind::tuning;
  for (std::size_t i = 0; i < tunings.size(); ++i) {
    run.experiments.at(i).tuning = std::move(tunings[i]);
    run.experiments.at(i).tuned_code = codes[i];
  }
  return run;
} catch (const measuring::GpuLost& lost) {
  throw std::runtime_error("the kernel faulted: " + lost.cause);
}

}  // namespace cacheprobe::run
