#include "pipeline/run.h"

#include <future>

#include "judge/judge.h"
#include "pipeline/kernel_set.h"
#include "pipeline/session.h"
#include "plan/checksum.h"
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

// Runs `step`. If the machine cannot, that ends the run where the user insisted, and is otherwise noted in `reason`.
template <class Step>
void attempt(bool insisted, std::string& reason, const Step& step) {
  try {
    step();
  } catch (const Unavailable& error) {
    if (insisted) throw;
    if (reason.empty()) reason = error.what();
  }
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

void measure_plans(const std::vector<Plan>& plans, const KernelSet& kernels, Bench& bench, bool with_counters,
                   const Progress& progress, std::vector<Evidences>& evidence) {
  std::vector<Job> jobs;
  std::vector<Evidence*> owners;
  for (std::size_t p = 0; p < plans.size(); ++p) {
    for (std::size_t i = 0; i < plans[p].points.size(); ++i) {
      const Point& point = plans[p].points[i].point;
      const KernelSet::Entry& entry = kernels.of(point);
      if (entry.program == nullptr || !entry.program->error.empty()) continue;
      jobs.push_back({&point, &entry.kernel, &entry.program->binary.cubin, plans[p].counters});
      owners.push_back(&evidence[p][i]);
    }
  }
  std::vector<Measurement> measurements = measure_jobs(bench, jobs, with_counters, progress);

  ChecksumCalculator calculator;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    progress("checking sums", i, jobs.size());
    if (measurements[i].checksum)
      owners[i]->host_checksum = calculator.expected(*jobs[i].point, measurements[i].checksum->buffers);
    owners[i]->measurement = std::move(measurements[i]);
  }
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
  RunResult run;
  Conditions& conditions = run.conditions;
  const bool needs_counters = options.counters == Counters::cupti;
  const bool needs_gpu = options.backend == Backend::gpu || options.device || needs_counters;
  std::optional<Gpu> gpu;
  attempt(false, conditions.no_gpu, [&] { gpu = query_gpu(options.device.value_or(0)); });
  const std::vector<Plan> plans = make_plans(configs, gpu ? gpu->target : load_target(default_target));
  if (!gpu && needs_gpu) throw Unavailable(conditions.no_gpu);

  // Three things overlap: the GPU starts while kernels compile, and they are audited while they are measured.
  KernelSet kernels(plans);
  std::vector<Evidences> evidence = empty_evidence(plans);
  std::optional<GpuSession> session;
  if (gpu) session.emplace(*gpu, options.counters != Counters::none, options.cache);
  options.progress("compiling", 0, 0);
  attempt(needs_gpu, conditions.no_gpu, [&] { compile(kernels, options.cache, conditions); });
  std::future<void> host_work = std::async(std::launch::async, [&] {
    kernels.audit(options.cache);
    count_traffic(plans, evidence);
  });

  Bench* bench = nullptr;
  if (conditions.no_gpu.empty()) attempt(needs_gpu, conditions.no_gpu, [&] { bench = &session->bench(); });
  if (bench != nullptr) {
    conditions.no_counters = options.counters == Counters::none ? "--counters none was given" : session->no_counters();
    if (needs_counters && !conditions.no_counters.empty()) throw Unavailable(conditions.no_counters);
    measure_plans(plans, kernels, *bench, conditions.no_counters.empty(), options.progress, evidence);
  }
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
  run.conditions.audit_only = true;
  run.conditions.no_gpu = "verify stops after the audit";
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
