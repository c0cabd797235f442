#include "run/pipeline/run.h"

#include <future>

#include "core/support/clock.h"
#include "core/support/files.h"
#include "core/support/parallel.h"
#include "core/target/catalogue.h"
#include "experiment/streams/predict.h"
#include "experiment/sweep/sweep.h"
#include "run/pipeline/batches.h"
#include "run/pipeline/counter_choice.h"
#include "run/pipeline/planning.h"
#include "run/pipeline/session.h"
#include "run/pipeline/verdicts.h"
#include "run/pipeline/watched_executor.h"

namespace cacheprobe::run {
namespace {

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
        found(has_local_points ? cuda::look_for_gpu(options.device.value_or(0)) : cuda::GpuOrNone()),
        target(toolchain->local_target(found.gpu)) {
    if (found.gpu) found.gpu->target = target;
  }

  std::shared_ptr<const Toolchain> toolchain;
  cuda::GpuOrNone found;
  Target target;
};

// Only a machine that has no GPU at all goes on with the model. Throws Unavailable on any other.
void check_model_may_stand_in(const cuda::GpuOrNone& found, bool insisted) {
  if (insisted) throw Unavailable(found.reason);
  if (const std::string required = environment_variable("CACHEPROBE_REQUIRE_GPU"); !required.empty() && required != "0")
    throw Unavailable("CACHEPROBE_REQUIRE_GPU is set, and " + found.reason);
  if (!found.is_absent) {
    throw Unavailable(
        formatted("this machine's NVIDIA GPU cannot be used: {}; --backend model predicts without it", found.reason));
  }
}

// Three things overlap: the GPU starts while kernels compile, and they are audited while they are measured.
class Run {
 public:
  Run(const RunOptions& options, bool has_local_points)
      : options_(options),
        needs_gpu_(insists_on_gpu(options, has_local_points)),
        equipment_(options, has_local_points),
        measures_(options.backend != Backend::model && has_local_points) {
    const bool tries_cupti = options.counters == Counters::automatic || options.counters == Counters::cupti;
    if (measures_ && equipment_.found.gpu) session_.emplace(*equipment_.found.gpu, tries_cupti, toolchain());
    options.progress("compiling", 0, 0);
  }

  RunResult of(const std::vector<experiment::Config>& configs) {
    plans_ = plan_and_compile(configs, equipment_.target, toolchain(), kernels_);
    return carry_out();
  }

  RunResult of(std::vector<experiment::Plan> plans) {
    plans_ = std::move(plans);
    kernels_.add(experiment::points_of(plans_));
    kernels_.compile_new(toolchain());
    return carry_out();
  }

 private:
  [[nodiscard]] const Toolchain& toolchain() const { return *equipment_.toolchain; }

  RunResult carry_out() {
    conditions_.method = Method::model;
    if (measures_ && !session_) {
      check_model_may_stand_in(equipment_.found, needs_gpu_);
      conditions_.cause = equipment_.found.reason;
      measures_ = false;
    }
    if (measures_) kernels_.compile(toolchain());
    if (kernels_.compiled_any()) conditions_.cuda_version = toolchain().version();
    audited_ = std::async(std::launch::async, [this] { kernels_.audit(toolchain()); });
    evidence_ = empty_evidence(plans_);
    each_point([](const experiment::Plan&, const experiment::PlannedPoint& planned, experiment::Evidence& evidence) {
      if (planned.unsupported.empty()) evidence.measurement.error = unfinished_reason;
    });

    Watchdog watchdog(options_.time_limit_s,
                      options_.cut_short ? [this](Cut cause, const experiment::Point* point) { give_up(cause, point); }
                                         : Watchdog::GiveUp());
    Cut cut = Cut::none;
    try {
      count_traffic(watchdog);
      choose_counters_and_resume(watchdog);
      if (measures_) measure(watchdog);
      predict_points(watchdog);
      watchdog.stop();
    } catch (const GpuLost& lost) {
      watchdog.stop();
      blame(lost.point, "its kernel faulted: " + lost.cause);
      cut = Cut::fault;
    }
    options_.progress("judging", 0, 0);
    RunResult result = judged();
    result.cut = watchdog.interrupted() ? Cut::interrupt : cut;
    if (result.cut != Cut::none && options_.cut_short) options_.cut_short(result);
    return result;
  }

  template <class Visit>
  void each_point(const Visit& visit) {
    for (std::size_t p = 0; p < plans_.size(); ++p) {
      for (std::size_t i = 0; i < plans_[p].points.size(); ++i) visit(plans_[p], plans_[p].points[i], evidence_[p][i]);
    }
  }

  void count_traffic(Watchdog& watchdog) {
    experiment::TrafficCounter counter;
    each_point([&](const experiment::Plan&, const experiment::PlannedPoint& planned, experiment::Evidence& evidence) {
      if (!planned.unsupported.empty()) return;
      measuring::JobResult counting;
      std::vector<experiment::Traffic> traffic;
      measuring::recording_error(counting, [&] {
        traffic = counter.count(planned.point, watchdog.host_work("counting sectors", options_.progress));
      });
      const auto held = watchdog.lock();
      evidence.traffic = std::move(traffic);
      if (!counting.error.empty()) evidence.measurement.error = counting.error;
    });
  }

  void choose_counters_and_resume(Watchdog& watchdog) {
    if (measures_) {
      static_cast<void>(session_->executor());
      choice_.emplace(options_, session_->no_counters(), experiment::points_of(plans_), sample_job());
    }
    const auto held = watchdog.lock();
    if (choice_) choice_->describe(conditions_);
    if (!options_.earlier) return;
    take_over(
        *options_.earlier, conditions_, plans_,
        [&](const experiment::Point& point) { return kernel_key(kernels_, point); }, evidence_);
  }

  static bool is_waiting(const experiment::Evidence& evidence) {
    return evidence.measurement.error == unfinished_reason;
  }

  // The one with the least memory, as it is the likeliest to run.
  [[nodiscard]] std::optional<measuring::Job> sample_job() const {
    std::optional<measuring::Job> best;
    std::uint64_t least = 0;
    for (const experiment::Point* point : experiment::points_of(plans_)) {
      std::uint64_t bytes = 0;
      for (const experiment::Stream& stream : point->streams) bytes += stream.addresses.offset + stream.addresses.size;
      if (!point->local || (best && bytes >= least) || !kernels_.job(*point)) continue;
      best = kernels_.job(*point);
      least = bytes;
    }
    return best;
  }

  void measure(Watchdog& watchdog) {
    Work work;
    std::vector<const experiment::Point*> loading;
    each_point(
        [&](const experiment::Plan& plan, const experiment::PlannedPoint& planned, experiment::Evidence& evidence) {
          const std::optional<measuring::Job> job = kernels_.job(planned.point);
          if (!job || !planned.point.local || !is_waiting(evidence)) return;
          work.jobs.emplace_back(*job).further = plan.counters;
          work.evidence.push_back(&evidence);
          if (planned.point.loads()) loading.push_back(&planned.point);
        });
    if (conditions_.method == Method::latency) {
      options_.progress("compiling latency probes", 0, 0);
      probes_.emplace(loading, toolchain());
    }
    const auto monitor =
        options_.counters != Counters::none ? measuring::ActivityMonitor::of(equipment_.target) : std::nullopt;
    WatchedExecutor executor(session_->executor(), watchdog);
    measure_in_batches(work,
                       {executor, choice_->counters(executor), probes_ ? &*probes_ : nullptr, choice_->nvprof(),
                        monitor ? &*monitor : nullptr},
                       watchdog, options_.progress, [this] { save(0); });
  }

  void predict_points(Watchdog& watchdog) {
    std::vector<std::pair<const experiment::Point*, experiment::Evidence*>> wanted;
    each_point([&](const experiment::Plan&, const experiment::PlannedPoint& planned, experiment::Evidence& evidence) {
      const bool measured = measures_ && planned.point.local;
      if (measured ? options_.predict && !evidence.traffic.empty() : is_waiting(evidence))
        wanted.emplace_back(&planned.point, &evidence);
    });
    std::size_t done = 0;
    parallel_for(wanted.size(), [&](std::size_t i) {
      const auto [point, evidence] = wanted[i];
      if (watchdog.interrupted()) return;
      std::optional<model::Prediction> prediction;
      std::string unpredictable;
      try {
        prediction = experiment::predict_point(*point, evidence->traffic);
      } catch (const Unavailable& error) {
        unpredictable = error.what();
      }
      const auto held = watchdog.lock();
      evidence->prediction = std::move(prediction);
      evidence->unpredictable = unpredictable;
      if (!measures_ || !point->local) evidence->measurement.error.clear();
      options_.progress("predicting", ++done, wanted.size());
      constexpr double interval_s = 0.5;
      if (done < wanted.size()) save(interval_s);
    });
  }

  // A kernel that calibrates the probes is no point of the sweep. Then the first that is not finished stands for it.
  void blame(const experiment::Point* point, const std::string& reason) {
    experiment::Evidence* found = nullptr;
    each_point([&](const experiment::Plan&, const experiment::PlannedPoint& planned, experiment::Evidence& evidence) {
      const bool stands_in = found == nullptr && planned.point.local && is_waiting(evidence);
      if (&planned.point == point || stands_in) found = &evidence;
    });
    if (found != nullptr) found->measurement.error = reason;
  }

  void give_up(Cut cause, const experiment::Point* point) {
    if (cause == Cut::time_limit)
      blame(point, formatted("a launch ran past the time limit of {:g} s", *options_.time_limit_s));
    RunResult result = judged();
    result.cut = cause;
    options_.cut_short(result);
  }

  RunResult judged() {
    audited_.get();
    RunResult result{.conditions = conditions_};
    judge_plans(plans_, kernels_, evidence_, result);
    each_point([&](const experiment::Plan&, const experiment::PlannedPoint&, experiment::Evidence& evidence) {
      if (evidence.kept != nullptr) ++result.kept_points;
    });
    return result;
  }

  // A long sweep takes a while to judge and to write, so saving is kept to a fifth of the time.
  void save(double interval_s) {
    if (!options_.save || seconds_since(saved_at_) < std::max(interval_s, 4 * saving_s_)) return;
    audited_.wait();
    const auto start = std::chrono::steady_clock::now();
    options_.save(judged());
    saving_s_ = seconds_since(start);
    saved_at_ = std::chrono::steady_clock::now();
  }

  const RunOptions& options_;
  bool needs_gpu_;
  Equipment equipment_;
  bool measures_;
  std::vector<experiment::Plan> plans_;
  KernelSet kernels_;
  Evidences evidence_;
  Conditions conditions_;
  std::optional<LatencyProbes> probes_;
  std::optional<GpuSession> session_;
  std::optional<CounterChoice> choice_;
  std::shared_future<void> audited_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
  double saving_s_ = 0;
};

}  // namespace

RunResult run_configs(const std::vector<experiment::Config>& configs, const RunOptions& options) {
  return Run(options, std::any_of(configs.begin(), configs.end(), experiment::has_local_points)).of(configs);
}

void relaunch_configs(const std::vector<experiment::Config>& configs, const RunOptions& options,
                      const std::string& launches) {
  const Equipment equipment(options, true);
  if (!equipment.found.gpu) throw Unavailable(equipment.found.reason);
  std::vector<experiment::Plan> plans;
  KernelSet kernels;
  GpuSession session(*equipment.found.gpu, false, *equipment.toolchain);
  plans = plan_and_compile(configs, equipment.target, *equipment.toolchain, kernels);
  kernels.compile(*equipment.toolchain);
  make_listed_launches(launches, experiment::points_of(plans), kernels, session.executor());
}

RunResult run_plans(std::vector<experiment::Plan> plans, const RunOptions& options) {
  Run run(options, experiment::any_local(plans));
  return run.of(std::move(plans));
}

RunResult verify_configs(const std::vector<experiment::Config>& configs, const std::vector<int>& archs,
                         const cuda::DiskCache& cache) {
  std::vector<Target> targets;
  if (archs.empty()) targets.push_back(local_target());
  for (const int arch : archs) targets.push_back(reference_target(arch));

  const LocalToolchain toolchain(cache);
  RunResult run;
  for (const Target& target : targets) {
    KernelSet kernels;
    const std::vector<experiment::Plan> plans = plan_and_compile(configs, target, toolchain, kernels);
    kernels.compile(toolchain);
    if (kernels.compiled_any()) run.conditions.cuda_version = toolchain.version();
    kernels.audit(toolchain);
    judge_audits(plans, kernels, run);
  }
  return run;
}

Target local_target() { return Equipment({}, true).target; }

}  // namespace cacheprobe::run
