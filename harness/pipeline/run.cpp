#include "pipeline/run.h"

#include <future>
#include <mutex>

#include "judge/judge.h"
#include "pipeline/kernel_set.h"
#include "pipeline/session.h"
#include "pipeline/twins.h"
#include "plan/checksum.h"
#include "support/parallel.h"
#include "target/catalogue.h"

namespace cacheprobe {
namespace {

using Evidences = std::vector<Evidence>;  // One for each point of a plan.

std::vector<Plan> make_plans(const std::vector<Config>& configs, const Target& target) {
  std::vector<Plan> plans;
  plans.reserve(configs.size());
  for (const Config& config : configs) plans.push_back(make_plan(config, target));
  return plans;
}

std::vector<Evidences> empty_evidence(const std::vector<Plan>& plans) {
  std::vector<Evidences> evidence;
  evidence.reserve(plans.size());
  for (const Plan& plan : plans) evidence.emplace_back(plan.points.size());
  return evidence;
}

void compile(KernelSet& kernels, const DiskCache& cache, Conditions& conditions) {
  try {
    kernels.compile(cache);
    conditions.cuda_version = nvrtc_info().version;
  } catch (const Unavailable& error) {
    kernels.leave_unchecked(error.what());
    throw;
  }
}

void count_traffic(const std::vector<Plan>& plans, std::vector<Evidences>& evidence) {
  TrafficCounter counter;
  for (std::size_t p = 0; p < plans.size(); ++p) {
    for (std::size_t i = 0; i < plans[p].points.size(); ++i)
      evidence[p][i].traffic = counter.count(plans[p].points[i].point);
  }
}

void predict_plans(const std::vector<Plan>& plans, const Progress& progress, std::vector<Evidences>& evidence) {
  for (std::size_t p = 0; p < plans.size(); ++p) {
    const Plan& plan = plans[p];
    std::mutex mutex;
    std::size_t done = 0;
    parallel_for(plan.points.size(), [&](std::size_t i) {
      try {
        if (plan.points[i].unsupported.empty()) evidence[p][i].prediction = predict(plan.points[i].point, plan.target);
      } catch (const Unavailable& error) {
        evidence[p][i].unpredictable = error.what();
      }
      const std::lock_guard lock(mutex);
      progress("predicting", ++done, plan.points.size());
    });
  }
}

// Jobs, each with the place for what is found out about it.
struct Work {
  std::vector<Job> jobs;
  std::vector<Evidence*> evidence;
};

Work runnable_points(const std::vector<Plan>& plans, const KernelSet& kernels, std::vector<Evidences>& evidence) {
  Work work;
  for (std::size_t p = 0; p < plans.size(); ++p) {
    for (std::size_t i = 0; i < plans[p].points.size(); ++i) {
      const std::optional<Job> job = kernels.job(plans[p].points[i].point);
      if (!job) continue;
      work.jobs.emplace_back(*job).further = plans[p].counters;
      work.evidence.push_back(&evidence[p][i]);
    }
  }
  return work;
}

void measure(const Work& work, Bench& bench, bool with_counters, const Progress& progress) {
  std::vector<Measurement> measurements = measure_jobs(bench, work.jobs, with_counters, progress);
  ChecksumCalculator calculator;
  for (std::size_t i = 0; i < work.jobs.size(); ++i) {
    progress("checking sums", i, work.jobs.size());
    const std::optional<ChecksumRun>& run = measurements[i].checksum;
    if (run) work.evidence[i]->host_checksum = calculator.expected(*work.jobs[i].point, run->buffers);
    work.evidence[i]->measurement = std::move(measurements[i]);
  }
}

void time_loads(const Work& work, Bench& bench, const Target& target, const RunOptions& options) {
  std::vector<const Point*> points;
  for (const Job& job : work.jobs) {
    if (job.point->has(Op::load)) points.push_back(job.point);
  }
  options.progress("compiling timed twins", 0, 0);
  Twins twins(points, target, options.cache);
  for (std::size_t i = 0; i < work.jobs.size(); ++i) {
    options.progress("timing loads", i, work.jobs.size());
    Evidence& evidence = *work.evidence[i];
    if (!work.jobs[i].point->has(Op::load) || !evidence.measurement.error.empty()) continue;
    try {
      evidence.twin = twins.run(bench, work.jobs[i]);
    } catch (const std::runtime_error& error) {
      evidence.measurement.error = error.what();
    }
  }
}

// Whether the user asked for something that only a GPU gives.
bool insists_on_gpu(const RunOptions& options) {
  const bool names_counters = options.counters == Counters::cupti || options.counters == Counters::latency;
  const bool model_only = options.backend == Backend::model || options.target;
  if (model_only && (options.backend == Backend::gpu || names_counters)) {
    throw InputError(
        "--backend model and --target predict, while --backend gpu and --counters measure; pick one, or "
        "measure with --predict to see both");
  }
  return options.backend == Backend::gpu || names_counters || (options.device && !options.target);
}

Method measuring_method(Counters asked, const std::string& no_counters) {
  if (asked == Counters::none) return Method::timing_only;
  if (asked == Counters::cupti && !no_counters.empty()) throw Unavailable(no_counters);
  return asked == Counters::latency || !no_counters.empty() ? Method::latency : Method::counters;
}

void judge_plans(const std::vector<Plan>& plans, const KernelSet& kernels, std::vector<Evidences>& evidence,
                 RunResult& run) {
  for (std::size_t p = 0; p < plans.size(); ++p) {
    const Plan& plan = plans[p];
    ExperimentResult experiment{plan.name,
                                plan.description,
                                plan.config_text,
                                plan.target,
                                names_in(plan.points.front().point.streams),
                                plan.axes,
                                plan.counters,
                                {}};
    for (std::size_t i = 0; i < plan.points.size(); ++i) {
      const KernelSet::Entry& entry = kernels.of(plan.points[i].point);
      Evidence& found = evidence[p][i];
      found.audit = entry.audit;
      if (entry.program != nullptr && !entry.program->error.empty()) found.measurement.error = entry.program->error;
      experiment.points.push_back(judge_point(plan, plan.points[i], found, run.conditions));
    }
    run.experiments.push_back(std::move(experiment));
  }
}

}  // namespace

RunResult run_configs(const std::vector<Config>& configs, const RunOptions& options) {
  const bool needs_gpu = insists_on_gpu(options);
  RunResult run;
  Conditions& conditions = run.conditions;
  bool measures = options.backend != Backend::model && !options.target;
  // Where the machine cannot do a step, the run goes on with the model unless the user insisted.
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Unavailable& error) {
      if (needs_gpu) throw;
      if (measures) conditions.cause = error.what();
      measures = false;
    }
  };
  std::optional<Gpu> gpu;
  try {
    if (!options.target) attempt([&] { gpu = query_gpu(options.device.value_or(0)); });
  } catch (const Unavailable&) {
    static_cast<void>(make_plans(configs, load_target(default_target)));  // A config error comes first.
    throw;
  }
  const Target target = options.target ? *options.target : (gpu ? gpu->target : load_target(default_target));
  const std::vector<Plan> plans = make_plans(configs, target);

  // Three things overlap: the GPU starts while kernels compile, and they are audited while they are measured.
  KernelSet kernels(plans);
  std::vector<Evidences> evidence = empty_evidence(plans);
  std::optional<GpuSession> session;
  if (measures)
    session.emplace(*gpu, options.counters == Counters::automatic || options.counters == Counters::cupti,
                    options.cache);
  options.progress("compiling", 0, 0);
  attempt([&] { compile(kernels, options.cache, conditions); });
  std::future<void> host_work = std::async(std::launch::async, [&] {
    kernels.audit(options.cache);
    count_traffic(plans, evidence);
  });

  Bench* bench = nullptr;
  if (measures) attempt([&] { bench = &session->bench(); });
  conditions.method = measures ? measuring_method(options.counters, session->no_counters()) : Method::model;
  if (measures) {
    conditions.cause = session->no_counters();
    const Work work = runnable_points(plans, kernels, evidence);
    measure(work, *bench, conditions.method == Method::counters, options.progress);
    if (conditions.method == Method::latency) time_loads(work, *bench, target, options);
  }
  if (!measures || options.predict) predict_plans(plans, options.progress, evidence);
  options.progress("auditing and counting sectors", 0, 0);
  host_work.get();
  judge_plans(plans, kernels, evidence, run);
  return run;
}

RunResult verify_configs(const std::vector<Config>& configs, const std::vector<int>& archs, const DiskCache& cache) {
  std::vector<std::vector<Plan>> plans;
  if (archs.empty()) plans.push_back(make_plans(configs, local_target()));
  for (const int arch : archs) plans.push_back(make_plans(configs, reference_target(arch)));

  RunResult run;
  run.conditions.method = Method::audit_only;
  for (const std::vector<Plan>& of_arch : plans) {
    KernelSet kernels(of_arch);
    compile(kernels, cache, run.conditions);
    kernels.audit(cache);
    std::vector<Evidences> evidence = empty_evidence(of_arch);
    judge_plans(of_arch, kernels, evidence, run);
  }
  return run;
}

Target local_target() {
  try {
    return query_gpu(0).target;
  } catch (const Unavailable&) {
    return load_target(default_target);
  }
}

}  // namespace cacheprobe
