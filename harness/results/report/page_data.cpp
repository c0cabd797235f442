#include "results/report/page_data.h"

#include <set>

#include "core/support/number_text.h"
#include "core/support/printable.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "results/report/by_access.h"
#include "results/report/columns.h"
#include "results/report/problems.h"
#include "results/report/result_keys.h"
#include "results/report/stored_bytes.h"

namespace cacheprobe::results {
namespace {

using PageData = nlohmann::ordered_json;

PageData page_metrics(const Metrics& metrics) {
  PageData all = PageData::object();
  for (const auto& [name, metric] : metrics.values) {
    if (find_metric(name) == nullptr) continue;
    const bool bounded = metric.source == Source::latency;
    all[name] = {{"value", metric.value},
                 {"low", bounded ? *metric.min : metric.value - metric.uncertainty},
                 {"high", bounded ? *metric.max : metric.value + metric.uncertainty},
                 {"source", name_of(metric.source)},
                 {"text", metric_cell(name, metrics).text}};
  }
  return all;
}

PageData page_axis(const ExperimentResult& experiment, const std::string& axis, std::vector<Value>& values) {
  std::set<Value> seen;
  for (const PointResult& point : experiment.points) {
    if (const Value& value = *find_param(point.params, axis); seen.insert(value).second) values.push_back(value);
  }
  const bool numeric =
      std::ranges::none_of(values, [](const Value& v) { return std::holds_alternative<std::string>(v); });
  // A scalar argument's values may be whole and not, and a variant sorts by its type first.
  const auto number = [](const Value& v) {
    return std::holds_alternative<double>(v) ? std::get<double>(v) : static_cast<double>(std::get<std::uint64_t>(v));
  };
  if (numeric) std::ranges::sort(values, {}, number);
  PageData entry{{"name", axis}, {"numeric", numeric}, {"values", PageData::array()}, {"labels", PageData::array()}};
  for (const Value& value : values) {
    entry["values"].push_back(std::visit([](const auto& plain) { return PageData(plain); }, value));
    entry["labels"].push_back(value_text(axis, value));
  }
  return entry;
}

// The scripts put these strings on the page, so each is made printable.
std::string script_text(PageData data) {
  for (std::vector<PageData*> waiting{&data}; !waiting.empty();) {
    PageData& node = *waiting.back();
    waiting.pop_back();
    if (node.is_string()) node = printable(node.get<std::string>());
    if (!node.is_structured()) continue;
    for (PageData& child : node) waiting.push_back(&child);
  }
  std::string text;
  for (const char c : data.dump(-1, ' ', false, PageData::error_handler_t::replace))
    text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

// Over how many SMs the streams are spread, so that each L1 may hold only its own part.
std::uint64_t sms_that_share(const PointResult& point, const Target& target) {
  const auto* blocks = std::get_if<std::uint64_t>(find_param(point.params, "launch.blocks"));
  const auto* scope = std::get_if<std::string>(find_param(point.params, "launch.scope"));
  return blocks != nullptr && scope != nullptr && *scope == "grid" ? std::min(*blocks, target.sms) : 1;
}

// The metrics that the config has expectations on are what its question is about.
std::set<std::string> expected_metrics(const ExperimentResult& experiment) {
  std::set<std::string> names;
  for (const PointResult& point : experiment.points) {
    for (const CheckedExpectation& checked : point.expectations) names.insert(checked.expectation.metric);
  }
  return names;
}

PageData page_notes(const PointResult& point) {
  PageData notes = PageData::array();
  const auto add = [&](const std::string& label, const std::string& text, bool fails = false) {
    notes.push_back({{"label", label}, {"text", text}, {"fails", fails}});
  };
  const bool is_expected = point.status < Status::unsupported && point.audit.verdict > Verdict::unchecked;
  for (const Problem& problem : problems_of(point))
    add(problem.label + (is_expected && problem.access ? ", as expected" : ""), problem.text, problem.fails);
  for (const Finding& finding : point.findings) add("note", finding.text);
  for (const CheckedExpectation& checked : point.expectations) {
    if (checked.outcome == Outcome::not_applicable && point.status != Status::unsupported)
      add("not applicable", formatted("the expectation on {}, as {}", checked.expectation.metric, checked.reason));
  }
  const std::string* no_l1 = find_mapped(point.metrics.absent, "l1_hit_rate");
  const std::string* no_l2 = find_mapped(point.metrics.absent, "l2_hit_rate");
  const bool has_one_reason = no_l1 != nullptr && no_l2 != nullptr && *no_l1 == *no_l2;
  if (no_l1 != nullptr) add(has_one_reason ? "no hit rates" : "no L1 hit rate", *no_l1);
  if (no_l2 != nullptr && !has_one_reason) add("no L2 hit rate", *no_l2);
  return notes;
}

// The figures that stand beside the source of an own kernel. Row i belongs to row i of the audit.
PageData page_lines(const PointResult& point) {
  PageData lines = PageData::array();
  for (const AccessResult& access : point.by_access) {
    // All that a bulk copy asks for goes to L2.
    const char* asked = access.op == "bulk" ? "l2_read_sectors" : "l1_sectors";
    const Metric* sectors = access.metrics.find(asked);
    const Metric* misses = access.metrics.find("l2_miss_bytes");
    const double bytes = sectors != nullptr ? sectors->value * sector_bytes : 0;
    const std::string pointer = access.argument.label();
    lines.push_back({{"file", access.file},
                     {"line", access.line},
                     {"access", formatted("{} {}", access.op, pointer.empty() ? "(no argument)" : pointer)},
                     {"policy", access.policy},
                     {"traffic", sectors != nullptr ? bytes_text(bytes) : part_cell(asked, access.metrics).text},
                     {"trafficBytes", bytes},
                     {"l1", part_cell("l1_hit_rate", access.metrics).text},
                     {"l2", part_cell("l2_hit_rate", access.metrics).text},
                     {"misses", part_cell("l2_miss_bytes", access.metrics).text},
                     {"missesBytes", misses != nullptr ? misses->value : 0}});
  }
  return lines;
}

PageData page_point(const ExperimentResult& experiment, const PointResult& point) {
  const Target& target = experiment.target_of(point);
  PageData entry{{"at", PageData::array()},
                 {"label", point_label(experiment, point)},
                 {"status", name_of(point.status)},
                 {"ran", on_gpu(point.method) || is_replayed(point)},
                 {"notes", page_notes(point)},
                 {"metrics", page_metrics(point.metrics)},
                 {"prediction", page_metrics(point.prediction)},
                 {"stores", stored_bytes(experiment, point).values},
                 {"kernel", point.kernel},
                 {"streams", PageData::array()},
                 {"accesses", PageData::array()},
                 {"gpu", target.name},
                 {"sms", sms_that_share(point, target)},
                 {"l1", target.l1_bytes},
                 {"l2", target.l2_bytes},
                 {"peak", target.dram_peak_gbs.value_or(0)}};
  for (const std::string& stream : experiment.streams)
    entry["streams"].push_back({{"name", stream}, {"phase", phase_of(point, stream)}});
  for (const AccessAudit& access : point.audit.accesses) {
    entry["accesses"].push_back(
        {{"ptx", access.ptx}, {"sass", access.sass}, {"hint", access.hint}, {"verdict", name_of(access.verdict)}});
  }
  if (has_own_kernel(experiment)) entry["lines"] = page_lines(point);
  return entry;
}

// A point's `at` is its index on each axis. The points are printed one at a time, as a JSON tree takes much memory.
std::string page_experiment(const ExperimentResult& experiment) {
  PageData head{{"name", experiment.name},
                {"description", experiment.description},
                {"expected", expected_metrics(experiment)},
                {"isOwn", has_own_kernel(experiment)},
                {"isTuning", experiment.tuning.has_value()},
                {"source", experiment.source},
                {"axes", PageData::array()}};
  if (usable_winner(experiment) != nullptr) head["edits"] = experiment.tuning->edits;
  std::vector<std::map<Value, std::size_t>> places;
  for (const std::string& axis : experiment.axes) {
    std::vector<Value> values;
    head["axes"].push_back(page_axis(experiment, axis, values));
    places.emplace_back();
    for (const Value& value : values) places.back().emplace(value, places.back().size());
  }
  std::vector<std::string> points;
  for (const PointResult& point : experiment.points) {
    PageData entry = page_point(experiment, point);
    for (std::size_t a = 0; a < places.size(); ++a)
      entry["at"].push_back(places[a].at(*find_param(point.params, experiment.axes[a])));
    points.push_back(script_text(std::move(entry)));
  }
  std::string text = script_text(std::move(head));
  text.pop_back();
  return formatted("{},\"points\":[\n{}]}}", text, joined(points, ",\n"));
}

}  // namespace

const Tuning::Finalist* usable_winner(const ExperimentResult& experiment) {
  if (!experiment.tuning || experiment.points.back().status >= Status::fail) return nullptr;
  const auto winner = std::ranges::find_if(experiment.tuning->finalists, &Tuning::Finalist::is_winner);
  return winner != experiment.tuning->finalists.end() ? &*winner : nullptr;
}

std::string page_data(const RunResult& run) {
  const std::string experiments =
      run.kind == ResultKind::code ? "" : joined(transformed(run.experiments, page_experiment), ",");
  return formatted(R"({{"listings":{},"experiments":[{}]}})", script_text(run.listings), experiments);
}

}  // namespace cacheprobe::results
