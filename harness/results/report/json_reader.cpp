#include "results/report/json_reader.h"

#include <climits>
#include <nlohmann/json.hpp>

#include "core/result/keys.h"
#include "core/support/encoding.h"
#include "core/support/files.h"
#include "core/support/json_numbers.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "results/report/json.h"

namespace cacheprobe::results {
namespace {

using Stored = nlohmann::ordered_json;

void insist(bool holds, const char* otherwise) {
  if (!holds) throw InputError(otherwise);
}

template <class Enum>
Enum stored_word(const Stored& word) {
  const auto text = word.get<std::string>();
  if (const std::optional<Enum> known = named<Enum>(text)) return *known;
  throw InputError(formatted("`{}` is none of {}", text, joined(all_names<Enum>(), ", ")));
}

const Stored& part_of(const Stored& object, const char* key) {
  static const Stored nothing = Stored::object();
  return object.contains(key) ? object[key] : nothing;
}

std::optional<double> number_if_any(const Stored& object, const char* key) {
  return object.contains(key) ? std::optional(object[key].get<double>()) : std::nullopt;
}

int stored_arch(const Stored& name) { return name == "unknown" ? 0 : parse_arch(name.get<std::string>()); }

Target stored_target(const Stored& device) {
  const auto figure = [&](const char* key) { return device.contains(key) ? whole_up_to(device[key], UINT64_MAX) : 0; };
  return {.name = device.at("name"),
          .arch = stored_arch(device.at("arch")),
          .sms = figure("sms"),
          .l1_bytes = figure("l1_bytes"),
          .l2_bytes = figure("l2_bytes"),
          .dram_peak_gbs = number_if_any(device, "dram_peak_gbs")};
}

Conditions stored_conditions(const Stored& device) {
  const std::string counters = device.value("counters", "none");
  Conditions conditions{Method::counters, device.value("reason", ""), "",
                        counters == "ncu" || counters == "nvprof" ? counters : ""};
  if (counters == "latency" || (counters == "nvprof" && device.contains("sms"))) conditions.method = Method::latency;
  if (counters == "none") conditions.method = Method::timing_only;
  insist(contains(std::array<std::string, 3>{"gpu", "model", "none"}, device.at("backend").get<std::string>()),
         "its backend is unknown");
  if (device.at("backend") != "gpu")
    conditions.method = device["backend"] == "model" ? Method::model : Method::audit_only;
  return conditions;
}

Metrics stored_metrics(const Stored& values) {
  Metrics metrics;
  for (const auto& item : values.items()) {
    const Stored& entry = item.value();
    const Metric metric{entry.at("value"),
                        stored_word<Source>(entry.at("source")),
                        number_if_any(entry, "min"),
                        number_if_any(entry, "max"),
                        entry.value("uncertainty", 0.0),
                        entry.value("from", std::vector<std::string>()),
                        entry.value("unit", "")};
    insist(metric.source != Source::latency || (metric.min && metric.max), "a metric by latency has no bounds");
    metrics.values[item.key()] = metric;
  }
  return metrics;
}

KernelAudit stored_audit(const Stored& sass, std::vector<std::string>& streams) {
  KernelAudit audit{
      stored_word<Verdict>(sass.at("verdict")), sass.value("reason", ""), {}, sass.value("assembler", "")};
  for (const Stored& entry : sass.at("accesses")) {
    AccessAudit& access = audit.accesses.emplace_back(
        AccessAudit{entry.at("ptx"), entry.at("sass"), stored_word<Verdict>(entry.at("verdict")),
                    entry.value("reason", ""), 0, entry.value("hint", "")});
    if (entry.contains("stream")) {
      streams.resize(std::max(streams.size(), audit.accesses.size()));
      streams[audit.accesses.size() - 1] = entry["stream"];
      continue;
    }
    access.facts = AccessFacts{entry.at("op"),      entry.at("space"),     whole_up_to(entry.at("bytes"), 1024),
                               entry.at("policy"),  entry.at("modifiers"), entry.at("in_loop"),
                               entry.at("guarded"), entry.at("source"),    whole_up_to(entry.at("count"), 1 << 24)};
    access.facts->argument = entry.value("argument", "");
    for (const Stored& input : part_of(entry, "inputs")) access.facts->inputs |= 1U << whole_up_to(input, 31U);
    access.facts->library = entry.value("library", false);
  }
  return audit;
}

CheckedExpectation stored_expectation(const Stored& entry) {
  Expectation expectation{entry.at("metric"),
                          number_if_any(entry, "min"),
                          number_if_any(entry, "max"),
                          {},
                          {"", entry.contains("line") ? whole_up_to(entry["line"], INT_MAX) : 0},
                          entry.value("relative_to", "")};
  for (const Stored& verdict : part_of(entry, "verdicts"))
    expectation.verdicts.push_back(stored_word<Verdict>(verdict));
  return {expectation, stored_word<Outcome>(entry.at("status")), entry.value("reason", "")};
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
  point.audit = stored_audit(entry.at("sass"), streams);
  point.kernel = entry["sass"].value("kernel", "");
  point.code_digest = entry["sass"].value("digest", "");
  for (const auto& said : part_of(entry, "witnesses").items())
    point.cross_checks.push_back(
        {said.key(), stored_word<Outcome>(said.value().at("status")), said.value().value("reason", "")});
  point.metrics = stored_metrics(entry.at("metrics"));
  for (const auto& lack : part_of(entry, "absent").items()) point.metrics.absent[lack.key()] = lack.value();
  point.prediction = stored_metrics(part_of(entry, "prediction"));
  for (const Stored& finding : entry.at("findings"))
    point.findings.push_back(
        {finding.at("id"), finding.at("text"), finding.value("topic", ""), finding.value("weight", 0.0)});
  for (const Stored& expectation : entry.at("expectations"))
    point.expectations.push_back(stored_expectation(expectation));
  point.status = stored_word<Status>(entry.at("status"));
  if (entry.contains("unchecked")) point.unchecked = stored_word<Unchecked>(entry["unchecked"]);
  if (entry.contains("reason")) point.reasons.push_back(entry["reason"]);
  return point;
}

Tuning stored_tuning(const Stored& entry) {
  Tuning tuning{.kernels = whole_up_to(entry.at("kernels"), SIZE_MAX),
                .repeats = whole_up_to(entry.at("laps"), SIZE_MAX),
                .finished = entry.at("finished"),
                .baseline_us = entry.at("baseline_time_us")};
  for (const Stored& finalist : entry.at("finalists")) {
    const Stored& gain = finalist.at("gain");
    tuning.finalists.push_back({.policies = finalist.at("policies"),
                                .time_us = finalist.at("time_us"),
                                .gain = {.low = gain.at("min"), .value = gain.at("value"), .high = gain.at("max")},
                                .is_winner = finalist.at("winner")});
  }
  return tuning;
}

// The reports rely on all of this.
void complete(ExperimentResult& experiment, Method method) {
  insist(!experiment.points.empty(), "an experiment has no points");
  for (PointResult& point : experiment.points) {
    if (!point.named_target) point.method = method;
    insist(!point.params.empty(), "a point has no parameters");
    for (const std::string& axis : experiment.axes)
      insist(find_param(point.params, axis) != nullptr, "a point lacks an axis");
    insist(experiment.streams.empty() || point.audit.accesses.size() <= experiment.streams.size(),
           "an access has no stream");
    for (const auto& metric : point.metrics.values) {
      const std::string& name = metric.first;
      if (find_metric(name) == nullptr && !is_phase_name(name.substr(0, name.find('.'))) &&
          !contains(experiment.counters, name))
        experiment.counters.push_back(name);
    }
  }
}

RunResult stored_run(const std::string& text) {
  // Each point is taken out of the tree as soon as it has been read.
  std::vector<ExperimentResult> experiments;
  std::array<std::string, 4> keys;
  const auto take_points = [&](int depth, Stored::parse_event_t event, Stored& parsed) {
    insist(depth < 32, "it is nested too deeply");
    if (event == Stored::parse_event_t::key && depth < 4) keys.at(static_cast<std::size_t>(depth)) = parsed;
    if (keys[1] == "schema" && event == Stored::parse_event_t::value &&
        (!parsed.is_number_unsigned() || parsed < 1 || parsed > result_schema))
      throw InputError(
          formatted("this cacheprobe reads up to schema {}; a later schema needs a later cacheprobe", result_schema));
    if (keys[1] != "experiments") return true;
    if (depth == 2 && event == Stored::parse_event_t::object_start) experiments.emplace_back();
    if (depth != 4 || event != Stored::parse_event_t::object_end || keys[3] != "points" || experiments.empty())
      return true;
    experiments.back().points.push_back(stored_point(parsed, experiments.back().streams));
    return false;
  };
  const Stored root = Stored::parse(text, take_points);
  insist(root.contains("schema") && !experiments.empty() && root.at("experiments").size() == experiments.size(),
         "it has no schema or no experiments");

  RunResult run{.conditions = stored_conditions(root.at("device")), .experiments = std::move(experiments)};
  run.tool_version = root.at("tool").value("version", "");
  run.conditions.cuda_version = root.at("tool").value("cuda", "");
  for (const auto& kernel : part_of(root, "kernels").items())
    run.listings[kernel.key()] = {kernel.value().at("ptx"), kernel.value().at("sass")};
  for (std::size_t i = 0; i < run.experiments.size(); ++i) {
    const Stored& entry = root["experiments"].at(i);
    ExperimentResult& experiment = run.experiments[i];
    experiment.name = entry.at("name");
    experiment.description = entry.value("description", "");
    experiment.config_text = entry.at("config");
    experiment.target = stored_target(root["device"]);
    experiment.target.arch = stored_arch(entry.at("arch"));
    experiment.axes = entry.at("axes").get<std::vector<std::string>>();
    if (entry.contains("tuning")) experiment.tuning = stored_tuning(entry["tuning"]);
    complete(experiment, run.conditions.method);
  }
  return run;
}

}  // namespace

RunResult parse_result(std::string text, const std::string& origin) {
  const auto refusal = [&](std::string_view cause) {
    if (cause.starts_with("[json")) cause.remove_prefix(cause.find(']') + 2);
    return InputError({origin}, formatted("this is no result of --json that can be read: {}", cause));
  };
  try {
    return stored_run(as_utf8(std::move(text)));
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
