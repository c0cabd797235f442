#include "results/import/import.h"

#include <system_error>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/sizes.h"
#include "results/import/mapping.h"

namespace cacheprobe::results {
namespace {

Target profiled_target(const KernelIdentity& identity) { return {identity.device, profiled_arch(identity)}; }

Params profiled_params(const KernelIdentity& identity) {
  Params params;
  for (const auto& [key, text] : {std::pair("kernel", identity.name), std::pair("device", identity.device),
                                  std::pair("process", identity.process), std::pair("id", identity.launch),
                                  std::pair("grid", identity.grid), std::pair("block", identity.block)}) {
    if (!text.empty()) params.emplace_back(key, text);
  }
  params.emplace_back("invocations", identity.invocations);
  return params;
}

// The parameters that every point has, and in which they differ.
std::vector<std::string> varying_params(const std::vector<PointResult>& points) {
  std::vector<std::string> axes;
  for (const auto& param : points.front().params) {
    const auto lacks = [&](const PointResult& point) { return find_param(point.params, param.first) == nullptr; };
    const auto differs = [&](const PointResult& point) {
      return *find_param(point.params, param.first) != param.second;
    };
    if (std::ranges::none_of(points, lacks) && std::ranges::any_of(points, differs)) axes.push_back(param.first);
  }
  return axes;
}

}  // namespace

ImportResult import_profile(Profile profile, const std::string& name) {
  RunResult run{.kind = ResultKind::profile};
  run.conditions.profiler = name_of(profile.tool);
  ExperimentResult& experiment = run.experiments.emplace_back();
  experiment.name = name;
  experiment.target = profiled_target(profile.kernels.front().identity);
  for (const ProfiledKernel& kernel : profile.kernels) {
    MappedMetrics mapped = map_metrics(kernel, profile.tool);
    PointResult& point = experiment.points.emplace_back();
    point.params = profiled_params(kernel.identity);
    if (const Target target = profiled_target(kernel.identity);
        target.name != experiment.target.name || target.arch != experiment.target.arch)
      point.named_target = std::make_shared<const Target>(target);
    point.audit.reason = "a profiler's output holds no SASS";
    point.findings = profile_findings(kernel, mapped);
    point.metrics = std::move(mapped.metrics);
    point.status = Status::skipped;
    point.reasons = {"imported figures have no SASS, plan or checksum to be checked against"};
    for (auto& [metric_name, metric] : point.metrics.values) {
      if (mapped.origins.contains(metric_name)) metric.from = mapped.origins.at(metric_name);
      if (find_metric(metric_name) == nullptr && kernel.values.contains(metric_name))
        metric.unit = kernel.values.at(metric_name).unit;
    }
  }
  experiment.axes = varying_params(experiment.points);
  return {.profile = std::move(profile), .run = std::move(run)};
}

ImportResult import_file(const std::filesystem::path& path) try {
  constexpr std::size_t most_profile_bytes = 256 * mib;
  return import_profile(parse_profile(read_file(path, most_profile_bytes), path.string()), path.stem().string());
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe::results
