#include "pipeline/run.h"

#include <future>

#include "pipeline/batches.h"
#include "pipeline/counter_choice.h"
#include "pipeline/session.h"
#include "pipeline/verdicts.h"
#include "pipeline/watched_bench.h"
#include "plan/sweep.h"
#include "support/parallel.h"
#include "target/catalogue.h"

namespace cacheprobe {
namespace {

std::vector<Plan> make_plans(const std::vector<Config>& configs, const Target& target) {
  std::vector<Plan> plans;
  plans.reserve(configs.size());
  for (const Config& config : configs) plans.push_back(make_plan(config, target));
  return plans;
}

// Whether the user asked for something that only a GPU gives.
bool insists_on_gpu(const RunOptions& options, bool has_local_points) {
  const bool names_counters = options.counters != Counters::automatic && options.counters != Counters::none;
  const bool model_only = options.backend == Backend::model || !has_local_points;
  if (model_only && (options.backend == Backend::gpu || names_counters)) {
    throw InputError(
        "--backend model and a named target predict, while --backend gpu and --counters measure; pick one, or "
        "measure with --predict to see both");
  }
  return options.backend == Backend::gpu || names_counters || (options.device && has_local_points);
}

// The GPU, if there is one, and what makes its code.
struct Equipment {
  Equipment(const RunOptions& options, bool has_local_points)
      : toolchain(options.toolchain ? options.toolchain : std::make_shared<LocalToolchain>(options.cache)),
        found(has_local_points ? look_for_gpu(options.device.value_or(0)) : GpuOrNone()),
        target(toolchain->local_target(found.gpu)) {
    if (found.gpu) found.gpu->target = target;
  }

  std::shared_ptr<const Toolchain> toolchain;
  GpuOrNone found;
  Target target;
};

// Where the machine cannot do a step, the run goes on with the model unless the user insisted.
class Run {
 public:
  Run(const std::vector<Plan>& plans, const Equipment& equipment, const RunOptions& options)
      : plans_(plans),
        options_(options),
        equipment_(equipment),
        needs_gpu_(insists_on_gpu(options, any_local(plans))),
        measures_(options.backend != Backend::model && any_local(plans)),
        kernels_(points_of(plans)),
        evidence_(empty_evidence(plans)) {}

  // Three things overlap: the GPU starts while kernels compile, and they are audited while they are measured.
  RunResult carry_out() {
    const Toolchain& toolchain = *equipment_.toolchain;
    if (!equipment_.found.reason.empty()) do_without(Unavailable(equipment_.found.reason));
    const bool tries_cupti = options_.counters == Counters::automatic || options_.counters == Counters::cupti;
    if (measures_) session_.emplace(*equipment_.found.gpu, tries_cupti, toolchain);
    options_.progress("compiling", 0, 0);
    attempt([&] { kernels_.compile(toolchain); });
    if (kernels_.compiled_any()) result_.conditions.cuda_version = toolchain.version();
    host_work_ = std::async(std::launch::async, [this] { audit_and_count(); });

    result_.conditions.method = Method::model;
    if (measures_) attempt([&] { static_cast<void>(session_->bench()); });
    if (measures_)
      choice_.emplace(options_, session_->no_counters(), points_of(plans_), sample_job()).describe(result_.conditions);
    if (options_.earlier) {
      take_over(
          *options_.earlier, result_.conditions, plans_,
          [&](const Point& point) { return kernel_key(kernels_, point); }, evidence_);
    }
    each_point([&](const Plan&, const PlannedPoint& planned, Evidence& evidence) {
      if (evidence.kept != nullptr) ++result_.kept_points;
      if (evidence.kept == nullptr && planned.unsupported.empty()) evidence.measurement.error = unfinished_reason;
    });

    Watch watch(options_.time_limit_s, options_.cut_short
                                           ? [this](Cut cause, const Point* point) { give_up(cause, point); }
                                           : Watch::GiveUp());
    try {
      if (measures_) measure(watch);
      predict_points(watch);
    } catch (const GpuLost& lost) {
      const auto held = watch.lock();
      blame(lost.point, "its kernel faulted: " + lost.cause);
      return conclude(Cut::fault);
    }
    options_.progress("auditing and counting sectors", 0, 0);
    const auto held = watch.lock();
    return conclude(watch.interrupted() ? Cut::interrupt : Cut::none);
  }

 private:
  void do_without(const Unavailable& lack) {
    if (needs_gpu_) throw lack;
    if (measures_) result_.conditions.cause = lack.what();
    measures_ = false;
  }

  template <class Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (const Unavailable& error) {
      do_without(error);
    }
  }

  template <class Visit>
  void each_point(const Visit& visit) {
    for (std::size_t p = 0; p < plans_.size(); ++p) {
      for (std::size_t i = 0; i < plans_[p].points.size(); ++i) visit(plans_[p], plans_[p].points[i], evidence_[p][i]);
    }
  }

  void audit_and_count() {
    kernels_.audit(*equipment_.toolchain);
    TrafficCounter counter;
    each_point([&](const Plan&, const PlannedPoint& planned, Evidence& evidence) {
      evidence.traffic = counter.count(planned.point);
    });
  }

  // The one with the least memory, as it is the likeliest to run.
  [[nodiscard]] std::optional<Job> sample_job() const {
    std::optional<Job> best;
    std::uint64_t least = 0;
    for (const Point* point : points_of(plans_)) {
      std::uint64_t bytes = 0;
      for (const Stream& stream : point->streams) bytes += stream.addresses.offset + stream.addresses.size;
      if (!point->local || (best && bytes >= least) || !kernels_.job(*point)) continue;
      best = kernels_.job(*point);
      least = bytes;
    }
    return best;
  }

  // A kernel that cannot be loaded fails again at its first launch, which gives the point its reason.
  void ask_for_residency(const Job& job, Evidence& evidence, Watch& watch) {
    JobResult unused;
    recording_error(unused, [&] {
      const std::uint64_t blocks = session_->bench().resident_blocks(job);
      const auto held = watch.lock();
      evidence.resident_blocks = blocks;
    });
  }

  void measure(Watch& watch) {
    Work work;
    std::vector<const Point*> loading;
    each_point([&](const Plan& plan, const PlannedPoint& planned, Evidence& evidence) {
      const std::optional<Job> job = kernels_.job(planned.point);
      if (!job || !planned.point.local) return;
      if (!watch.interrupted()) ask_for_residency(*job, evidence, watch);
      if (evidence.kept != nullptr) return;
      work.jobs.emplace_back(*job).further = plan.counters;
      work.evidence.push_back(&evidence);
      if (planned.point.loads()) loading.push_back(&planned.point);
    });
    if (result_.conditions.method == Method::latency) {
      options_.progress("compiling timed twins", 0, 0);
      twins_.emplace(loading, *equipment_.toolchain);
    }
    const auto monitor = options_.counters != Counters::none ? ActivityMonitor::of(equipment_.target) : std::nullopt;
    WatchedBench bench(session_->bench(), watch);
    measure_in_batches(work,
                       {bench, choice_->counters(bench), twins_ ? &*twins_ : nullptr, choice_->nvprof(),
                        monitor ? &*monitor : nullptr},
                       watch, options_.progress);
  }

  void predict_points(Watch& watch) {
    std::vector<std::pair<const Point*, Evidence*>> wanted;
    each_point([&](const Plan&, const PlannedPoint& planned, Evidence& evidence) {
      const bool measured = measures_ && planned.point.local;
      if (planned.unsupported.empty() && (measured ? options_.predict : evidence.kept == nullptr))
        wanted.emplace_back(&planned.point, &evidence);
    });
    std::size_t done = 0;
    parallel_for(wanted.size(), [&](std::size_t i) {
      const auto [point, evidence] = wanted[i];
      if (watch.interrupted()) return;
      std::optional<Prediction> prediction;
      std::string unpredictable;
      try {
        prediction = predict(*point, *point->target);
      } catch (const Unavailable& error) {
        unpredictable = error.what();
      }
      const auto held = watch.lock();
      evidence->prediction = std::move(prediction);
      evidence->unpredictable = unpredictable;
      if (!measures_ || !point->local) evidence->measurement.error.clear();
      options_.progress("predicting", ++done, wanted.size());
    });
  }

  // A kernel that calibrates the twins is no point of the sweep. Then the first that is not finished stands for it.
  void blame(const Point* point, const std::string& reason) {
    Evidence* found = nullptr;
    each_point([&](const Plan&, const PlannedPoint& planned, Evidence& evidence) {
      const bool stands_in = found == nullptr && planned.point.local && evidence.measurement.error == unfinished_reason;
      if (&planned.point == point || stands_in) found = &evidence;
    });
    if (found != nullptr) found->measurement.error = reason;
  }

  void give_up(Cut cause, const Point* point) {
    if (cause == Cut::time_limit)
      blame(point, formatted("a launch ran past the time limit of {:g} s", *options_.time_limit_s));
    static_cast<void>(conclude(cause));
  }

  RunResult conclude(Cut cut) {
    host_work_.get();
    judge_plans(plans_, kernels_, evidence_, result_);
    result_.cut = cut;
    if (cut != Cut::none && options_.cut_short) options_.cut_short(result_);
    return std::move(result_);
  }

  const std::vector<Plan>& plans_;
  const RunOptions& options_;
  const Equipment& equipment_;
  bool needs_gpu_;
  bool measures_;
  KernelSet kernels_;
  Evidences evidence_;
  RunResult result_;
  std::optional<Twins> twins_;
  std::optional<GpuSession> session_;
  std::optional<CounterChoice> choice_;
  std::future<void> host_work_;
};

}  // namespace

RunResult run_configs(const std::vector<Config>& configs, const RunOptions& options) {
  const Equipment equipment(options, std::any_of(configs.begin(), configs.end(), has_local_points));
  const std::vector<Plan> plans = make_plans(configs, equipment.target);
  return Run(plans, equipment, options).carry_out();
}

void relaunch_configs(const std::vector<Config>& configs, const RunOptions& options, const std::string& launches) {
  const Equipment equipment(options, true);
  if (!equipment.found.gpu) throw Unavailable(equipment.found.reason);
  const std::vector<Plan> plans = make_plans(configs, equipment.target);
  KernelSet kernels(points_of(plans));
  GpuSession session(*equipment.found.gpu, false, *equipment.toolchain);
  kernels.compile(*equipment.toolchain);
  make_listed_launches(launches, points_of(plans), kernels, session.bench());
}

RunResult run_plans(const std::vector<Plan>& plans, const RunOptions& options) {
  const Equipment equipment(options, any_local(plans));
  return Run(plans, equipment, options).carry_out();
}

RunResult verify_configs(const std::vector<Config>& configs, const std::vector<int>& archs, const DiskCache& cache) {
  std::vector<std::vector<Plan>> plans;
  if (archs.empty()) plans.push_back(make_plans(configs, local_target()));
  for (const int arch : archs) plans.push_back(make_plans(configs, reference_target(arch)));

  const LocalToolchain toolchain(cache);
  RunResult run;
  for (const std::vector<Plan>& of_arch : plans) {
    KernelSet kernels(points_of(of_arch));
    kernels.compile(toolchain);
    if (kernels.compiled_any()) run.conditions.cuda_version = toolchain.version();
    kernels.audit(toolchain);
    judge_audits(of_arch, kernels, run);
  }
  return run;
}

Target local_target() { return Equipment({}, true).target; }

}  // namespace cacheprobe
