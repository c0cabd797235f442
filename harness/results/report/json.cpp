#include "results/report/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

using Json = nlohmann::ordered_json;

void add_reason(Json& object, const std::string& reason) {
  if (!reason.empty()) object["reason"] = reason;
}

// Whole counts are written as integers.
Json number(double value, Unit unit) {
  const bool whole =
      (unit == Unit::count || unit == Unit::bytes) && value == std::floor(value) && std::abs(value) < 0x1p53;
  return whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json facts_json(const AccessFacts& facts) {
  Json entry{{"op", facts.op},           {"space", facts.space},         {"bytes", facts.bytes},
             {"policy", facts.policy},   {"modifiers", facts.modifiers}, {"in_loop", facts.in_loop},
             {"guarded", facts.guarded}, {"source", facts.source},       {"count", facts.count}};
  if (!facts.argument.empty()) entry["argument"] = facts.argument;
  for (unsigned i = 0; i < 32; ++i) {
    if ((facts.inputs >> i & 1U) != 0) entry["inputs"].push_back(i);
  }
  if (facts.library) entry["library"] = true;
  return entry;
}

Json sass_json(const PointResult& point, const std::vector<std::string>& streams) {
  const KernelAudit& audit = point.audit;
  Json sass{{"verdict", name_of(audit.verdict)}};
  add_reason(sass, audit.reason);
  if (!audit.stand_in.empty()) sass["assembler"] = audit.stand_in;
  if (!point.kernel.empty()) sass["kernel"] = point.kernel;
  if (!point.code_digest.empty()) sass["digest"] = point.code_digest;
  sass["accesses"] = Json::array();
  for (std::size_t i = 0; i < audit.accesses.size(); ++i) {
    const AccessAudit& access = audit.accesses[i];
    Json entry = access.facts ? facts_json(*access.facts) : Json{{"stream", streams.at(i)}};
    entry.update({{"ptx", access.ptx}, {"sass", access.sass}, {"verdict", name_of(access.verdict)}});
    if (!access.hint.empty()) entry["hint"] = access.hint;
    add_reason(entry, access.reason);
    sass["accesses"].push_back(std::move(entry));
  }
  return sass;
}

Json metric_json(const Metric& metric, Unit unit) {
  Json entry{{"value", number(metric.value, unit)}, {"source", name_of(metric.source)}};
  if (metric.min) entry["min"] = number(*metric.min, unit);
  if (metric.max) entry["max"] = number(*metric.max, unit);
  if (metric.uncertainty > 0) entry["uncertainty"] = number(metric.uncertainty, unit);
  if (!metric.from.empty()) entry["from"] = metric.from;
  if (!metric.unit.empty()) entry["unit"] = metric.unit;
  return entry;
}

Json expectation_json(const CheckedExpectation& checked) {
  const Expectation& expectation = checked.expectation;
  Json entry{{"metric", expectation.metric}};
  const Unit unit = expectation.relative_to.empty() ? unit_of(expectation.metric) : Unit::other;
  if (expectation.min) entry["min"] = number(*expectation.min, unit);
  if (expectation.max) entry["max"] = number(*expectation.max, unit);
  if (!expectation.relative_to.empty()) entry["relative_to"] = expectation.relative_to;
  for (const Verdict verdict : expectation.verdicts) entry["verdicts"].push_back(name_of(verdict));
  entry["line"] = expectation.where.line;
  entry["status"] = name_of(checked.outcome);
  add_reason(entry, checked.reason);
  return entry;
}

// A profile or a binary tells none of a device's sizes, and a profile not always its architecture.
Json device_json(const Target& target, const Conditions& conditions) {
  const Method method = conditions.method;
  Json device{{"name", target.name},
              {"arch", target.arch != 0 ? arch_name(target.arch) : "unknown"},
              {"backend", on_gpu(method) ? "gpu" : (method == Method::model ? "model" : "none")},
              {"counters", on_gpu(method) ? counters_name(conditions) : "none"}};
  if (target.sms > 0)
    device.update({{"sms", target.sms}, {"l1_bytes", target.l1_bytes}, {"l2_bytes", target.l2_bytes}});
  if (target.dram_peak_gbs) device["dram_peak_gbs"] = *target.dram_peak_gbs;
  return device;
}

Json point_json(const PointResult& point, const std::vector<std::string>& streams, const std::string& profiler) {
  Json entry{{"params", Json::object()},      {"sass", sass_json(point, streams)}, {"witnesses", Json::object()},
             {"metrics", Json::object()},     {"absent", point.metrics.absent},    {"findings", Json::array()},
             {"expectations", Json::array()}, {"status", name_of(point.status)}};
  add_reason(entry, joined(point.reasons, "; "));
  if (point.status == Status::skipped && point.unchecked != Unchecked::nothing)
    entry["unchecked"] = name_of(point.unchecked);
  if (point.named_target) entry["device"] = device_json(*point.named_target, {point.method, "", "", profiler});
  for (const auto& [key, value] : point.params) {
    entry["params"][key] = std::visit([](const auto& plain) { return Json(plain); }, value);
  }
  for (const CrossCheck& check : point.cross_checks) {
    Json& said = entry["witnesses"][check.name];
    said["status"] = name_of(check.outcome);
    add_reason(said, check.reason);
  }
  for (const auto& [name, metric] : point.metrics.values) entry["metrics"][name] = metric_json(metric, unit_of(name));
  for (const auto& [name, metric] : point.prediction.values)
    entry["prediction"][name] = metric_json(metric, unit_of(name));
  for (const Finding& finding : point.findings) {
    Json& said = entry["findings"].emplace_back(Json{{"id", finding.id}, {"text", finding.text}});
    if (!finding.topic.empty()) said.update({{"topic", finding.topic}, {"weight", finding.weight}});
  }
  for (const CheckedExpectation& checked : point.expectations)
    entry["expectations"].push_back(expectation_json(checked));
  return entry;
}

Json tuning_json(const Tuning& tuning) {
  Json entry{{"kernels", tuning.kernels},
             {"laps", tuning.repeats},
             {"finished", tuning.finished},
             {"baseline_time_us", tuning.baseline_us},
             {"finalists", Json::array()}};
  for (const Tuning::Finalist& finalist : tuning.finalists) {
    entry["finalists"].push_back(
        {{"policies", finalist.policies},
         {"time_us", finalist.time_us},
         {"gain", {{"value", finalist.gain.value}, {"min", finalist.gain.low}, {"max", finalist.gain.high}}},
         {"winner", finalist.is_winner}});
  }
  return entry;
}

std::string text_of(const Json& value, std::size_t depth) {
  std::string text;
  for (const char c : value.dump(1, ' ', false, Json::error_handler_t::replace)) {
    text += c;
    if (c == '\n') text.append(depth, ' ');
  }
  return text;
}

// The text of an object that has been left open for a last key, whose value is an array.
std::string opened(Json object, const char* key, std::size_t depth) {
  object[key] = Json::array();
  const std::string text = text_of(object, depth);
  return text.substr(0, text.rfind(']'));
}

}  // namespace

// As a tree a point takes many times the memory of its text, so only one is a tree at a time.
std::string json_report(const RunResult& run) {
  Json root{{"schema", result_schema},
            {"tool", {{"version", run.tool_version}, {"cuda", run.conditions.cuda_version}}},
            {"device", device_json(run.experiments.front().target, run.conditions)}};
  add_reason(root["device"], run.conditions.cause);
  for (const auto& [key, listing] : run.listings) root["kernels"][key] = {{"ptx", listing.ptx}, {"sass", listing.sass}};

  std::string text = opened(root, "experiments", 0);
  for (std::size_t e = 0; e < run.experiments.size(); ++e) {
    const ExperimentResult& experiment = run.experiments[e];
    Json head{{"name", experiment.name},
              {"description", experiment.description},
              {"arch", device_json(experiment.target, run.conditions)["arch"]},
              {"config", experiment.config_text},
              {"axes", experiment.axes}};
    if (experiment.tuning) head["tuning"] = tuning_json(*experiment.tuning);
    text += (e > 0 ? ",\n  " : "\n  ") + opened(head, "points", 2);
    for (std::size_t i = 0; i < experiment.points.size(); ++i) {
      const Json point = point_json(experiment.points[i], experiment.streams, run.conditions.profiler);
      text += (i > 0 ? ",\n    " : "\n    ") + text_of(point, 4);
    }
    text += "\n   ]\n  }";
  }
  text += "\n ]\n}\n";
  return text;
}

}  // namespace cacheprobe::results
