#include "report/columns.h"

#include <cmath>

#include "judge/judge.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

template <class CellOf>
Column column_of(const ExperimentResult& experiment, Column column, const CellOf& cell_of) {
  for (const PointResult& point : experiment.points) column.cells.push_back(cell_of(point));
  return column;
}

template <class Predicate>
bool any_point(const ExperimentResult& experiment, const Predicate& predicate) {
  return std::any_of(experiment.points.begin(), experiment.points.end(), predicate);
}

Column axis_column(const ExperimentResult& experiment, const std::string& axis) {
  const Key* key = find_key(axis);
  const bool says_enough = axis.starts_with("launch.") || experiment.streams.size() == 1;
  const Column head{key != nullptr && says_enough ? key->name : axis, {}, key != nullptr && key->numeric()};
  return column_of(experiment, head, [&](const PointResult& point) {
    const auto param =
        std::find_if(point.params.begin(), point.params.end(), [&](const auto& p) { return p.first == axis; });
    return Cell{value_text(axis, param->second)};
  });
}

Cell sass_cell(const ExperimentResult& experiment, const PointResult& point) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < point.audit.accesses.size(); ++i) {
    const std::string owner = experiment.streams.size() > 1 ? experiment.streams[i] + ": " : "";
    const std::string& sass = point.audit.accesses[i].sass;
    for (const std::string& mnemonic : split(sass.empty() ? "-" : sass, ' ')) lines.push_back(owner + mnemonic);
  }
  return {joined(lines, "\n")};
}

Cell verdict_cell(const PointResult& point) {
  const Verdict verdict = point.audit.verdict;
  if (point.status == Status::unsupported) return {"-", Colour::faint};
  return {name_of(verdict),
          verdict == Verdict::ok ? Colour::green : (verdict == Verdict::unchecked ? Colour::yellow : Colour::red)};
}

// A rate that is not good to about a point says so.
std::string rate_text(const Metric& rate) {
  if (rate.source == Source::latency && *rate.max - *rate.min > 0.02) {
    return formatted("{:.0f}-{:.0f}%", std::floor(100 * *rate.min), std::ceil(100 * *rate.max));
  }
  const double doubt = 100 * rate.uncertainty;
  if (doubt < 0.5) return formatted("{:.2f}%", 100 * rate.value);
  return formatted("{:.0f}±{:.0f}%", 100 * rate.value, std::ceil(doubt));
}

Cell metric_cell(const std::string& name, const Metrics& metrics) {
  const Metric* metric = metrics.find(name);
  if (metric == nullptr) return {"-", Colour::faint};
  switch (unit_of(name)) {
    case Unit::rate:
      return {rate_text(*metric)};
    case Unit::microseconds:
    case Unit::gigabytes_per_second:
    case Unit::cycles:
      return {metric->value >= 1000 ? count_text(metric->value)
                                    : formatted("{:.{}f}", metric->value, metric->value >= 10 ? 1 : 2)};
    default:
      return {metric_text(name, metric->value)};
  }
}

// How readily a metric's column gives way to others; negative to leave it out.
int dispensability(const ExperimentResult& experiment, const std::string& name) {
  const auto any_value = [&](const std::string& metric, const auto& holds) {
    return any_point(experiment, [&](const PointResult& point) {
      const Metric* found = point.metrics.find(metric);
      return found != nullptr && holds(found->value);
    });
  };
  const auto positive = [](double value) { return value > 0; };
  if (!any_value(name, [](double) { return true; })) return -1;
  const bool compares =
      any_point(experiment, [](const PointResult& point) { return !point.prediction.values.empty(); });
  if (name == "bandwidth_gbs" && compares) return 1;
  if (name == "l1_hit_rate" || name == "l2_hit_rate" || name == "bandwidth_gbs" || name == "latency_cycles") return 0;
  if (name.ends_with("_efficiency") && any_value(name, [](double value) { return value < 1; })) {
    return any_value("latency_cycles", positive) ? 5 : 1;
  }
  if (name == "dram_read_bytes") return 2;
  if (name == "dram_write_bytes" && any_value("store_instructions", positive)) return 2;
  if (name == "time_us") return 3;
  // Without counters, the planned counts are what there is to show.
  const bool counted = any_value("l2_read_sectors", [](double) { return true; });
  const bool is_count = name.ends_with("_instructions") || name == "l1_sectors" || name == "requested_bytes";
  if (is_count && !counted && any_value(name, positive)) return name == "requested_bytes" ? 4 : 1;
  return -1;
}

// Each stream's own rate, a line for each.
Cell streams_cell(const ExperimentResult& experiment, const std::string& name, const Metrics& metrics) {
  std::vector<std::string> lines;
  for (const std::string& stream : experiment.streams) {
    const std::string own = formatted("{}.{}", stream, name);
    if (metrics.find(own) != nullptr) lines.push_back(formatted("{}: {}", stream, metric_cell(own, metrics).text));
  }
  return {joined(lines, "\n")};
}

bool has_rates_of_streams(const ExperimentResult& experiment) {
  return any_point(experiment, [&](const PointResult& point) {
    return split(streams_cell(experiment, "l1_hit_rate", point.metrics).text, '\n').size() > 1;
  });
}

Cell expectations_cell(const PointResult& point) {
  const auto held = std::count_if(point.expectations.begin(), point.expectations.end(),
                                  [](const CheckedExpectation& checked) { return checked.outcome == Outcome::pass; });
  return {point.expectations.empty() ? "-" : formatted("{}/{}", held, point.expectations.size())};
}

}  // namespace

Colour status_colour(Status status) {
  if (status == Status::pass) return Colour::green;
  return status >= Status::fail ? Colour::red : Colour::yellow;
}

std::vector<Column> result_columns(const ExperimentResult& experiment) {
  std::vector<Column> columns;
  const auto add = [&](const Column& head, const auto& cell_of) {
    columns.push_back(column_of(experiment, head, cell_of));
  };
  add({"#", {}, true}, [&](const PointResult& point) {
    return Cell{std::to_string(&point - experiment.points.data() + 1), Colour::faint};
  });
  for (const std::string& axis : experiment.axes) columns.push_back(axis_column(experiment, axis));
  add({"SASS"}, [&](const PointResult& point) { return sass_cell(experiment, point); });
  add({"audit"}, verdict_cell);
  for (const MetricKind& kind : metric_kinds) {
    const int dispensable = dispensability(experiment, kind.name);
    if (dispensable < 0) continue;
    add({kind.heading, {}, true, dispensable},
        [&](const PointResult& point) { return metric_cell(kind.name, point.metrics); });
    const std::string name = kind.name;
    if (!name.ends_with("_hit_rate")) continue;
    if (any_point(experiment, [&](const PointResult& point) { return point.prediction.find(name) != nullptr; })) {
      add({"model", {}, true}, [&](const PointResult& point) { return metric_cell(name, point.prediction); });
    }
    if (has_rates_of_streams(experiment)) {
      add({"by stream", {}, true},
          [&](const PointResult& point) { return streams_cell(experiment, name, point.metrics); });
    }
  }
  if (any_point(experiment, [](const PointResult& point) { return !point.expectations.empty(); })) {
    add({"met", {}, true}, expectations_cell);
  }
  add({"status"}, [](const PointResult& point) { return Cell{name_of(point.status), status_colour(point.status)}; });
  for (const std::string& counter : experiment.counters) {
    if (!any_point(experiment, [&](const PointResult& point) { return point.metrics.find(counter) != nullptr; }))
      continue;
    add({counter, {}, true}, [&](const PointResult& point) { return metric_cell(counter, point.metrics); });
  }
  return columns;
}

}  // namespace cacheprobe
