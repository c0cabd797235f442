#include "results/report/json_reader.h"

#include "core/result/keys.h"
#include "core/support/encoding.h"
#include "core/support/files.h"
#include "core/support/sizes.h"
#include "results/report/json.h"
#include "results/report/result_keys.h"

namespace cacheprobe::results {
namespace {

using Stored = nlohmann::ordered_json;
using StoredKeys = KeyReader<Stored>;

void require(bool holds, const char* otherwise) {
  if (!holds) throw InputError(otherwise);
}

int stored_arch(const Stored& name) { return name == "unknown" ? 0 : parse_arch(name.get<std::string>()); }

Target stored_target(const Stored& device) {
  Target target{.name = device.at("name"), .arch = stored_arch(device.at("arch"))};
  StoredKeys json{device};
  json.optional("sms", target.sms);
  json.optional("l1_bytes", target.l1_bytes);
  json.optional("l2_bytes", target.l2_bytes);
  json.optional("dram_peak_gbs", target.dram_peak_gbs);
  return target;
}

Conditions stored_conditions(const Stored& device) {
  const std::string counters = device.value("counters", "none");
  const std::string backend = device.at("backend");
  require(backend == "gpu" || backend == "model" || backend == "none", "its backend is unknown");
  Conditions conditions;
  conditions.cause = device.value("reason", "");
  if (counters == "ncu" || counters == "nvprof") conditions.profiler = counters;
  // A run through nvprof falls back on latency probes. An imported profile, whose device has no sizes, cannot.
  if (counters == "latency" || (counters == "nvprof" && device.contains("sms"))) conditions.method = Method::latency;
  if (counters == "none") conditions.method = Method::timing_only;
  if (backend != "gpu") conditions.method = backend == "model" ? Method::model : Method::audit_only;
  return conditions;
}

AccessAudit stored_access(const Stored& entry) {
  AccessAudit access;
  if (!entry.contains("stream")) {
    access.facts = entry.get<AccessFacts>();
    for (const Stored& input : entry.value("inputs", Stored())) access.facts->inputs |= 1U << whole_up_to(input, 31U);
  }
  access_keys(StoredKeys{entry}, access);
  return access;
}

Value stored_value(const Stored& value) {
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  return value.is_number() ? Value(value.get<double>()) : Value(value.get<std::string>());
}

PointResult stored_point(const Stored& entry, std::vector<std::string>& streams) {
  PointResult point;
  for (const auto& param : entry.at("params").items())
    point.params.emplace_back(param.key(), stored_value(param.value()));
  if (entry.contains("device")) {
    point.named_target = std::make_shared<const Target>(stored_target(entry["device"]));
    point.method = stored_conditions(entry["device"]).method;
  }
  sass_keys(StoredKeys{entry.at("sass")}, point);
  for (const Stored& access : entry["sass"].at("accesses")) {
    point.audit.accesses.push_back(stored_access(access));
    if (!access.contains("stream")) continue;
    streams.resize(std::max(streams.size(), point.audit.accesses.size()));
    streams[point.audit.accesses.size() - 1] = access["stream"];
  }
  const Stored checks = entry.value("witnesses", Stored());
  for (const auto& check : checks.items())
    point.cross_checks.emplace_back(check.value().get<CrossCheck>()).name = check.key();
  StoredKeys json{entry};
  json.required("metrics", point.metrics.values);
  json.optional("absent", point.metrics.absent);
  json.optional("prediction", point.prediction.values);
  json.optional("by_access", point.by_access);
  json.optional("by_buffer", point.by_buffer);
  json.required("findings", point.findings);
  json.required("expectations", point.expectations);
  json.required("status", point.status);
  json.optional("unchecked", point.unchecked);
  if (entry.contains("reason")) point.reasons.push_back(entry["reason"]);
  return point;
}

// The printers and `compare` rely on all of this.
void check_point(const PointResult& point, const ExperimentResult& experiment) {
  require(!point.params.empty(), "a point has no parameters");
  for (const std::string& axis : experiment.axes)
    require(find_param(point.params, axis) != nullptr, "a point lacks an axis");
  require(experiment.streams.empty() || point.audit.accesses.size() <= experiment.streams.size(),
          "an access has no stream");
  const auto check_bounds = [](const Metrics& metrics) {
    for (const auto& [name, metric] : metrics.values)
      require(metric.source != Source::latency || (metric.min && metric.max), "a metric by latency has no bounds");
  };
  check_bounds(point.metrics);
  check_bounds(point.prediction);
  for (const AccessResult& access : point.by_access) {
    check_bounds(access.metrics);
    check_bounds(access.prediction);
  }
  for (const BufferResult& buffer : point.by_buffer) check_bounds(buffer.metrics);
}

// The further counters are not stored as a list. They are the metrics that are not ours.
void add_further_counters(const PointResult& point, std::vector<std::string>& counters) {
  for (const auto& [name, metric] : point.metrics.values) {
    if (find_metric(name) == nullptr && !is_phase_name(name.substr(0, name.find('.'))) && !contains(counters, name))
      counters.push_back(name);
  }
}

// The key "kind" was added within schema 1, so a stored result may lack it.
ResultKind inferred_kind(const RunResult& run) {
  const ExperimentResult& first = run.experiments.front();
  if (first.tuning) return ResultKind::tuning;
  if (!first.config_text.empty()) return ResultKind::config;
  return run.conditions.method == Method::audit_only ? ResultKind::code : ResultKind::profile;
}

RunResult stored_run(const std::string& text) {
  // A JSON tree takes many times the memory of its text, so each point is taken out of it as soon as it is parsed.
  std::vector<ExperimentResult> experiments;
  std::array<std::string, 4> keys;  // The last key at each depth.
  const auto take_points = [&](int depth, Stored::parse_event_t event, Stored& parsed) {
    require(depth < 32, "it is nested too deeply");
    if (event == Stored::parse_event_t::key && depth < 4) keys.at(static_cast<std::size_t>(depth)) = parsed;
    const bool is_schema = keys[1] == "schema" && event == Stored::parse_event_t::value;
    if (is_schema && (!parsed.is_number_unsigned() || parsed < 1 || parsed > result_schema))
      throw InputError(
          formatted("this cacheprobe reads up to schema {}; a later schema needs a later cacheprobe", result_schema));
    if (keys[1] != "experiments") return true;
    if (depth == 2 && event == Stored::parse_event_t::object_start) experiments.emplace_back();
    const bool ends_a_point = depth == 4 && event == Stored::parse_event_t::object_end && keys[3] == "points";
    if (!ends_a_point || experiments.empty()) return true;
    experiments.back().points.push_back(stored_point(parsed, experiments.back().streams));
    return false;
  };
  const Stored root = Stored::parse(text, take_points);
  require(root.contains("schema") && !experiments.empty() && root.at("experiments").size() == experiments.size(),
          "it has no schema or no experiments");

  RunResult run{.conditions = stored_conditions(root.at("device")), .experiments = std::move(experiments)};
  run.tool_version = root.at("tool").value("version", "");
  run.conditions.cuda_version = root.at("tool").value("cuda", "");
  nullable_key(StoredKeys{root}, "selftest", run.self_test);
  StoredKeys{root}.optional("program", run.program);
  StoredKeys{root}.optional("kernels", run.listings);
  for (std::size_t i = 0; i < run.experiments.size(); ++i) {
    const Stored& entry = root["experiments"].at(i);
    ExperimentResult& experiment = run.experiments[i];
    experiment.name = entry.at("name");
    experiment.description = entry.value("description", "");
    experiment.config_text = entry.at("config");
    experiment.target = stored_target(root["device"]);
    experiment.target.arch = stored_arch(entry.at("arch"));
    entry.at("axes").get_to(experiment.axes);
    if (entry.contains("tuning")) experiment.tuning = entry["tuning"].get<Tuning>();
    nullable_key(StoredKeys{entry}, "tuned_code", experiment.tuned_code);
    StoredKeys{entry}.optional("source", experiment.source);
    require(!experiment.points.empty(), "an experiment has no points");
    for (PointResult& point : experiment.points) {
      if (!point.named_target) point.method = run.conditions.method;
      check_point(point, experiment);
      add_further_counters(point, experiment.counters);
    }
  }
  run.kind = root.contains("kind") ? root["kind"].get<ResultKind>() : inferred_kind(run);
  for (const ExperimentResult& experiment : run.experiments)
    require(experiment.tuning.has_value() == (run.kind == ResultKind::tuning), "its kind and its tunings disagree");
  return run;
}

}  // namespace

RunResult parse_result(std::string text, const std::string& origin) {
  const auto refusal = [&](std::string_view cause) {
    if (cause.starts_with("[json")) cause.remove_prefix(cause.find(']') + 2);
    return InputError({origin}, formatted("this is no result of --json that can be read: {}", cause));
  };
  text = as_utf8(std::move(text), origin);
  try {
    return stored_run(text);
  } catch (const nlohmann::json::exception& error) {
    throw refusal(error.what());
  } catch (const InputError& error) {
    throw refusal(error.what());
  }
}

RunResult load_result(const std::filesystem::path& path) try {
  // A file is refused by its size. A pipe or a device shows that it is too long only by being read.
  constexpr std::size_t most_piped_bytes = 256 * mib;
  constexpr std::size_t most_stored_bytes = UINT32_MAX;
  const std::size_t most_result_bytes = std::filesystem::is_regular_file(path) ? most_stored_bytes : most_piped_bytes;
  return parse_result(read_file(path, most_result_bytes), path.string());
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe::results
