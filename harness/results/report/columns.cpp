#include "results/report/columns.h"

#include <cmath>
#include <set>

#include "core/result/keys.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/by_access.h"
#include "results/report/column_ranks.h"

namespace cacheprobe::results {
namespace {

bool any_point_has(const ExperimentResult& experiment, const std::string& name) {
  return std::ranges::any_of(experiment.points, [&](const auto& point) { return point.metrics.values.contains(name); });
}

bool is_numeric_axis(const ExperimentResult& experiment, const std::string& axis) {
  if (!has_own_kernel(experiment)) return find_key(axis) != nullptr && find_key(axis)->numeric();
  return std::ranges::none_of(experiment.points, [&](const PointResult& point) {
    return std::holds_alternative<std::string>(*find_param(point.params, axis));
  });
}

Cell sass_cell(const ExperimentResult& experiment, const PointResult& point) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < point.audit.accesses.size(); ++i) {
    const std::string owner = experiment.streams.size() > 1 ? experiment.streams[i] + ": " : "";
    const std::string& sass = point.audit.accesses[i].sass;
    for (const std::string& mnemonic : split(sass.empty() ? "-" : sass, ' ')) lines.push_back(owner + mnemonic);
    if (const std::string& hint = point.audit.accesses[i].hint; !hint.empty())
      lines.push_back(formatted("{}+{}", owner, hint));
  }
  return {joined(lines, "\n")};
}

// A rate that is uncertain by about a percentage point or more is shown with its range.
std::string rate_text(const Metric& rate) {
  if (rate.source == Source::latency && *rate.max - *rate.min > 0.02)
    return formatted("{:.0f}-{:.0f}%", std::floor(100 * *rate.min), std::ceil(100 * *rate.max));
  const double error = 100 * rate.uncertainty;
  if (error < 0.5) return formatted("{:.2f}%", 100 * rate.value);
  return formatted("{:.0f}±{:.0f}%", 100 * rate.value, std::ceil(error));
}

// A line for each stream or phase that has the metric, and with `absent_too` for each that has a reason for lacking it.
Cell parts_cell(const std::vector<std::string>& parts, const std::string& name, const Metrics& metrics,
                bool absent_too = false) {
  std::vector<std::string> lines;
  for (const std::string& part : parts) {
    const std::string own = formatted("{}.{}", part, name);
    const std::string label = is_phase_name(part) ? part.substr(std::string_view("phase").size()) : part;
    if (metrics.find(own) != nullptr || (absent_too && metrics.absent.contains(own)))
      lines.push_back(formatted("{}: {}", label, metric_cell(own, metrics).text));
  }
  return {lines.empty() ? "-" : joined(lines, "\n")};
}

// The phases that the points have, if any has several.
std::vector<std::string> phases_in(const ExperimentResult& experiment) {
  std::vector<std::string> phases;
  for (std::size_t number = 1; number <= most_streams; ++number) {
    const std::string phase = formatted("phase{}", number);
    if (any_point_has(experiment, phase + ".requested_bytes")) phases.push_back(phase);
  }
  return phases;
}

// Whether some point has more different rates among its streams than among its phases.
bool streams_differ(const ExperimentResult& experiment, const std::vector<std::string>& phases,
                    const std::string& name) {
  return std::ranges::any_of(experiment.points, [&](const PointResult& point) {
    const auto distinct = [&](const std::vector<std::string>& parts) {
      std::set<std::string> rates;
      for (const std::string& part : parts) {
        const std::string own = formatted("{}.{}", part, name);
        // Where one stream could not be counted apart, the whole's rate is not the other's.
        const bool uncounted = !point.by_access.empty() && !is_phase_name(part) && point.metrics.absent.contains(own);
        if (point.metrics.find(own) != nullptr || uncounted) rates.insert(metric_cell(own, point.metrics).text);
      }
      return rates.size();
    };
    return distinct(experiment.streams) > std::max<std::size_t>(1, distinct(phases));
  });
}

Cell expectations_cell(const PointResult& point) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(point.expectations, outcome, &CheckedExpectation::outcome);
  };
  const auto applicable = std::ssize(point.expectations) - count(Outcome::not_applicable);
  return {applicable == 0 ? "-" : formatted("{}/{}", count(Outcome::pass), applicable)};
}

// The metrics of an own kernel's arguments and accesses that it has expectations on, such as "lookup.l2_hit_rate".
std::vector<std::string> expected_of_parts(const ExperimentResult& experiment) {
  std::vector<std::string> names;
  if (!has_own_kernel(experiment)) return names;
  for (const PointResult& point : experiment.points) {
    for (const CheckedExpectation& checked : point.expectations) {
      const std::string& name = checked.expectation.metric;
      const bool is_of_a_part = name.find('.') != std::string::npos && find_metric(name) != nullptr;
      if (is_of_a_part && point.metrics.find(name) != nullptr && !contains(names, name)) names.push_back(name);
    }
  }
  return names;
}

}  // namespace

bool has_own_kernel(const ExperimentResult& experiment) {
  return experiment.streams.empty() && !experiment.points.empty() &&
         find_param(experiment.points.front().params, "kernel.file") != nullptr;
}

bool is_replayed(const PointResult& point) {
  const Metric* sectors = point.metrics.find("l1_sectors");
  return sectors != nullptr && sectors->source == Source::model && !point.by_access.empty();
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

std::string archs_text(const ExperimentResult& experiment) {
  std::vector<std::string> names;
  for (const PointResult& point : experiment.points) {
    const int arch = experiment.target_of(point).arch;
    if (arch != 0 && !contains(names, arch_name(arch))) names.push_back(arch_name(arch));
  }
  return joined(names, ", ");
}

std::string metric_title(const std::string& name) {
  const MetricKind& kind = *find_metric(name);
  std::string title = kind.heading;
  if (name.ends_with("_hit_rate")) title += " rate";
  if (name.ends_with("_efficiency")) title = name.ends_with("load_efficiency") ? "Load efficiency" : "Store efficiency";
  if (kind.unit == Unit::microseconds) title = "Time";
  if (kind.unit == Unit::gigabytes_per_second) title = "Bandwidth";
  if (kind.unit == Unit::cycles) title = "Latency";
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos) return title;
  const std::string part = name.substr(0, dot);
  return title + (is_phase_name(part) ? " in phase " + part.substr(std::string_view("phase").size()) : " of " + part);
}

std::string axis_heading(const ExperimentResult& experiment, const std::string& axis) {
  if (has_own_kernel(experiment)) return axis.starts_with("launch.") ? axis.substr(axis.find('.') + 1) : axis;
  const Key* key = find_key(axis);
  const bool needs_no_prefix = axis.starts_with("launch.") || experiment.streams.size() == 1;
  return key != nullptr && needs_no_prefix ? key->name : axis;
}

std::string point_label(const ExperimentResult& experiment, const PointResult& point) {
  std::vector<std::string> parts;
  for (const std::string& axis : experiment.axes) {
    const std::string value = value_text(axis, *find_param(point.params, axis));
    parts.push_back(axis == "kernel" ? value : formatted("{}={}", axis, value));
  }
  return joined(parts, " ");
}

std::string metrics_text(const Metrics& metrics) {
  std::string text;
  for (const auto& [name, metric] : metrics.values)
    text += formatted("  {:<20} {:>12}  {}\n", name, metric_cell(name, metrics).text, name_of(metric.source));
  return text;
}

Cell verdict_cell(Verdict verdict) {
  return {name_of(verdict),
          verdict == Verdict::ok ? Colour::green : (verdict == Verdict::unchecked ? Colour::yellow : Colour::red)};
}

Colour status_colour(Status status) {
  if (status == Status::pass) return Colour::green;
  return status >= Status::fail ? Colour::red : Colour::yellow;
}

std::vector<Column> result_columns(const ExperimentResult& experiment) {
  std::vector<Column> columns;
  const auto add = [&](const Column& head, const auto& cell_of) {
    columns.emplace_back(head).cells = transformed(experiment.points, cell_of);
  };
  add({"#", {}, true}, [&](const PointResult& point) {
    return Cell{std::to_string(experiment.number_of(point)), Colour::faint};
  });
  for (const std::string& axis : experiment.axes) {
    add({axis_heading(experiment, axis), {}, is_numeric_axis(experiment, axis)},
        [&](const PointResult& point) { return Cell{value_text(axis, *find_param(point.params, axis))}; });
  }
  if (!has_own_kernel(experiment))
    add({"SASS", {}, false, sass_rank(experiment)},
        [&](const PointResult& point) { return sass_cell(experiment, point); });
  add({"audit", {}, false, audit_rank(experiment)}, [](const PointResult& point) {
    return point.status == Status::unsupported ? Cell{"-", Colour::faint} : verdict_cell(point.audit.verdict);
  });
  const std::vector<std::string> phases = phases_in(experiment);
  for (const MetricKind& kind : metric_kinds) {
    const std::string name = kind.name;
    const std::optional<int> dispensable = metric_rank(experiment, name);
    if (!dispensable) continue;
    // A sum over phases says little, since each is there to do something else.
    const auto cell_of = [&](const Metrics& metrics) {
      const Cell by_phase = parts_cell(phases, name, metrics);
      return by_phase.text == "-" ? metric_cell(name, metrics) : by_phase;
    };
    add({kind.heading, {}, true, *dispensable}, [&](const PointResult& point) { return cell_of(point.metrics); });
    if (!name.ends_with("_hit_rate")) continue;
    const std::string level = name.starts_with("l1") ? "L1" : "L2";
    const auto is_predicted = [&](const PointResult& point) { return point.prediction.find(name) != nullptr; };
    if (std::ranges::any_of(experiment.points, is_predicted))
      add({level + " model", {}, true}, [&](const PointResult& point) { return cell_of(point.prediction); });
    if (streams_differ(experiment, phases, name)) {
      add({level + " by stream", {}, true, rank::asked}, [&](const PointResult& point) {
        return parts_cell(experiment.streams, name, point.metrics, !point.by_access.empty());
      });
    }
  }
  for (const std::string& name : expected_of_parts(experiment))
    add({name, {}, true, rank::asked}, [&](const PointResult& point) { return part_cell(name, point.metrics); });
  if (std::ranges::any_of(experiment.points, [](const PointResult& point) { return !point.expectations.empty(); }))
    add({"met", {}, true, rank::spare}, expectations_cell);
  add({"status"}, [](const PointResult& point) { return Cell{name_of(point.status), status_colour(point.status)}; });
  for (const std::string& counter : experiment.counters) {
    if (!any_point_has(experiment, counter)) continue;
    add({counter, {}, true}, [&](const PointResult& point) { return metric_cell(counter, point.metrics); });
  }
  return columns;
}

}  // namespace cacheprobe::results
