#include "results/report/json.h"

#include <cmath>

#include "results/report/result_keys.h"

namespace cacheprobe::results {
namespace {

using Json = nlohmann::ordered_json;

// Whole counts and bytes are written as integers.
Json in_unit(Json object, Unit unit) {
  if (unit != Unit::count && unit != Unit::bytes) return object;
  for (Json& member : object) {
    if (!member.is_number_float()) continue;
    const auto value = member.get<double>();
    if (value == std::floor(value) && std::abs(value) < 0x1p53) member = static_cast<std::int64_t>(value);
  }
  return object;
}

// An access or a buffer.
Json part_json(Json part) {
  for (const char* key : {"metrics", "prediction"}) {
    if (!part.contains(key)) continue;
    for (const auto& metric : part[key].items()) metric.value() = in_unit(metric.value(), unit_of(metric.key()));
  }
  return part;
}

Json sass_json(const PointResult& point, const std::vector<std::string>& streams) {
  Json sass;
  sass_keys(KeyWriter{sass}, point);
  Json& accesses = sass["accesses"] = Json::array();
  for (const AccessAudit& access : point.audit.accesses) {
    Json entry = access.facts ? Json(*access.facts) : Json{{"stream", streams.at(accesses.size())}};
    for (unsigned bit = 0; access.facts && bit < 32; ++bit) {
      if ((access.facts->inputs >> bit & 1U) != 0) entry["inputs"].push_back(bit);
    }
    access_keys(KeyWriter{entry}, access);
    accesses.push_back(std::move(entry));
  }
  return sass;
}

// A profile does not always tell the architecture.
std::string stored_arch_name(const Target& target) { return target.arch != 0 ? arch_name(target.arch) : "unknown"; }

// A profile or a binary tells none of a device's sizes.
Json device_json(const Target& target, Method method, const std::string& profiler) {
  Json device{{"name", target.name},
              {"arch", stored_arch_name(target)},
              {"backend", on_gpu(method) ? "gpu" : (method == Method::model ? "model" : "none")},
              {"counters", on_gpu(method) ? counters_name({method, "", "", profiler}) : "none"}};
  if (target.sms > 0)
    device.update({{"sms", target.sms}, {"l1_bytes", target.l1_bytes}, {"l2_bytes", target.l2_bytes}});
  if (target.dram_peak_gbs) device["dram_peak_gbs"] = *target.dram_peak_gbs;
  return device;
}

Json point_json(const PointResult& point, const std::vector<std::string>& streams, const std::string& profiler) {
  Json entry{{"params", Json::object()},       {"sass", sass_json(point, streams)},
             {"witnesses", Json::object()},    {"metrics", Json::object()},
             {"absent", point.metrics.absent}, {"findings", point.findings},
             {"expectations", Json::array()},  {"status", point.status}};
  KeyWriter{entry}.optional("reason", joined(point.reasons, "; "));
  if (point.status == Status::skipped && point.unchecked != Unchecked::nothing) entry["unchecked"] = point.unchecked;
  if (point.named_target) entry["device"] = device_json(*point.named_target, point.method, profiler);
  for (const auto& [key, value] : point.params)
    entry["params"][key] = std::visit([](const auto& plain) { return Json(plain); }, value);
  for (const CrossCheck& check : point.cross_checks) entry["witnesses"][check.name] = check;
  for (const auto& [name, metric] : point.metrics.values) entry["metrics"][name] = in_unit(metric, unit_of(name));
  for (const auto& [name, metric] : point.prediction.values) entry["prediction"][name] = in_unit(metric, unit_of(name));
  for (const AccessResult& access : point.by_access) entry["by_access"].push_back(part_json(access));
  for (const BufferResult& buffer : point.by_buffer) entry["by_buffer"].push_back(part_json(buffer));
  for (const CheckedExpectation& checked : point.expectations) {
    const bool is_ratio = !checked.expectation.relative_to.empty();
    entry["expectations"].push_back(in_unit(checked, is_ratio ? Unit::other : unit_of(checked.expectation.metric)));
  }
  return entry;
}

std::string indented_text(const Json& value, std::size_t depth) {
  std::string text;
  for (const char c : value.dump(1, ' ', false, Json::error_handler_t::replace)) {
    text += c;
    if (c == '\n') text.append(depth, ' ');
  }
  return text;
}

// The text of an object that has been left open for a last key, whose value is an array.
std::string open_array_text(Json object, const char* key, std::size_t depth) {
  object[key] = Json::array();
  const std::string text = indented_text(object, depth);
  return text.substr(0, text.rfind(']'));
}

}  // namespace

// A JSON tree takes many times the memory of its text, so the points are converted and printed one at a time.
std::string json_report(const RunResult& run) {
  Json root{{"schema", result_schema},
            {"kind", run.kind},
            {"tool", {{"version", run.tool_version}, {"cuda", run.conditions.cuda_version}}},
            {"device", device_json(run.experiments.front().target, run.conditions.method, run.conditions.profiler)}};
  KeyWriter{root["device"]}.optional("reason", run.conditions.cause);
  nullable_key(KeyWriter{root}, "selftest", run.self_test);
  if (run.self_test) root["selftest"]["verdict"] = self_test_verdict(run);
  KeyWriter{root}.optional("program", run.program);
  KeyWriter{root}.optional("kernels", run.listings);

  std::string text = open_array_text(root, "experiments", 0);
  for (const ExperimentResult& experiment : run.experiments) {
    Json head{{"name", experiment.name},
              {"description", experiment.description},
              {"arch", stored_arch_name(experiment.target)},
              {"config", experiment.config_text},
              {"axes", experiment.axes}};
    if (experiment.tuning) head["tuning"] = *experiment.tuning;
    nullable_key(KeyWriter{head}, "tuned_code", experiment.tuned_code);
    KeyWriter{head}.optional("source", experiment.source);
    text += (text.ends_with('[') ? "\n  " : ",\n  ") + open_array_text(head, "points", 2);
    for (const PointResult& point : experiment.points) {
      const Json entry = point_json(point, experiment.streams, run.conditions.profiler);
      text += (text.ends_with('[') ? "\n    " : ",\n    ") + indented_text(entry, 4);
    }
    text += "\n   ]\n  }";
  }
  text += "\n ]\n}\n";
  return text;
}

}  // namespace cacheprobe::results
