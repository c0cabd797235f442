#include "results/report/column_ranks.h"

#include <set>

#include "results/report/columns.h"

namespace cacheprobe::results {
namespace {

bool has_value(const ExperimentResult& experiment, const std::string& name, const auto& holds) {
  return std::ranges::any_of(experiment.points, [&](const PointResult& point) {
    const Metric* found = point.metrics.find(name);
    return found != nullptr && holds(found->value);
  });
}

bool is_ever_positive(const ExperimentResult& experiment, const std::string& name) {
  return has_value(experiment, name, [](double value) { return value > 0; });
}

// Whether its column would show more than one figure, of the launch or of a phase.
bool column_varies(const ExperimentResult& experiment, const std::string& name) {
  std::set<std::string> figures;
  for (const PointResult& point : experiment.points) {
    for (const auto& [key, metric] : point.metrics.values) {
      if (key == name || (key.starts_with("phase") && key.ends_with("." + name)))
        figures.insert(metric_cell(key, point.metrics).text);
    }
    if (figures.size() > 1) return true;
  }
  return false;
}

// The worst outcome of the expectations on it, be they of the launch, a phase or a stream. None if there are none.
std::optional<Outcome> worst_expectation(const ExperimentResult& experiment, const std::string& name) {
  std::optional<Outcome> worst;
  for (const PointResult& point : experiment.points) {
    for (const CheckedExpectation& checked : point.expectations) {
      const MetricKind* kind = find_metric(checked.expectation.metric);
      if (kind != nullptr && kind->name == name) worst = std::max(worst.value_or(Outcome::pass), checked.outcome);
    }
  }
  return worst;
}

// An expectation on a count most often only makes sure that the kernel is the one that was meant.
bool asks_only_of_other_metrics(const ExperimentResult& experiment, const std::string& name) {
  const auto is_asked = [&](const MetricKind& kind) {
    return kind.unit != Unit::count && worst_expectation(experiment, kind.name);
  };
  return !worst_expectation(experiment, name) && std::ranges::any_of(metric_kinds, is_asked);
}

int hit_rate_rank(const ExperimentResult& experiment, const std::string& name) {
  if (experiment.points.size() > 1 && !column_varies(experiment, name)) return rank::background;
  return asks_only_of_other_metrics(experiment, name) ? rank::explaining : rank::always;
}

std::optional<int> traffic_rank(const ExperimentResult& experiment, const std::string& name) {
  const bool several_streams = experiment.streams.size() > 1;
  // With several streams the launch's hit rate is a mixture, and DRAM's bytes show what was fetched again.
  if (name == "dram_read_bytes" || name == "dram_bytes_estimate")
    return several_streams ? rank::traffic : rank::spare + 1;
  if (name == "dram_write_bytes" && is_ever_positive(experiment, "store_instructions"))
    return several_streams ? rank::background : rank::spare + 1;
  // Without counters, the planned counts are what there is to show.
  const bool counted =
      is_ever_positive(experiment, "l2_read_sectors") || is_ever_positive(experiment, "load_transactions");
  const bool is_count = name.ends_with("_instructions") || name == "l1_sectors" || name == "requested_bytes";
  if (is_count && !counted && is_ever_positive(experiment, name))
    return name == "requested_bytes" ? rank::spare + 3 : rank::spare;
  return std::nullopt;
}

// The rank of a metric by what it is, whether or not anything is expected of it.
std::optional<int> own_rank(const ExperimentResult& experiment, const std::string& name) {
  const bool has_predictions =
      std::ranges::any_of(experiment.points, [](const PointResult& point) { return !point.prediction.values.empty(); });
  if (name.ends_with("_hit_rate")) return has_predictions ? rank::always : hit_rate_rank(experiment, name);
  if (name == "bandwidth_gbs") return has_predictions ? rank::explaining : rank::always;
  if (name == "latency_cycles") return rank::always;
  // No other column shows that these accesses were made.
  if (contains(std::array{"bulk_read_bytes", "bulk_write_bytes", "atomic_sectors", "texture_sectors"}, name))
    return is_ever_positive(experiment, name) ? std::optional(rank::explaining) : std::nullopt;
  if (name == "time_us") return has_own_kernel(experiment) ? rank::always : rank::spare + 2;
  if (name == "load_transactions" || name == "load_sectors")
    return column_varies(experiment, name) || experiment.points.size() == 1 ? rank::asked : rank::spare;
  if (name.ends_with("_efficiency") && has_value(experiment, name, [](double value) { return value < 1; }))
    return is_ever_positive(experiment, "latency_cycles") ? rank::spare + 4 : rank::explaining;
  return traffic_rank(experiment, name);
}

}  // namespace

std::optional<int> metric_rank(const ExperimentResult& experiment, const std::string& name) {
  if (!has_value(experiment, name, [](double /*value*/) { return true; })) return std::nullopt;
  const std::optional<int> own = own_rank(experiment, name);
  const std::optional<Outcome> expected = worst_expectation(experiment, name);
  if (!expected) return own;
  if (expected == Outcome::fail) return rank::always;
  if (unit_of(name) == Unit::count) return own.value_or(rank::spare + 5);
  const int asked = column_varies(experiment, name) ? rank::asked : rank::explaining;
  return std::min(asked, own.value_or(asked));
}

int sass_rank(const ExperimentResult& experiment) {
  if (!experiment.points.empty() && experiment.points.front().method == Method::audit_only) return rank::always;
  const bool sweeps_policies =
      std::ranges::any_of(experiment.axes, [](const std::string& axis) { return axis.ends_with(".policy"); });
  return sweeps_policies || experiment.points.size() == 1 ? rank::wide : rank::spare + 1;
}

int audit_rank(const ExperimentResult& experiment) {
  const bool matters = std::ranges::any_of(experiment.points, [](const PointResult& point) {
    return point.method == Method::audit_only || point.audit.verdict > Verdict::unchecked;
  });
  return matters ? rank::always : rank::spare;
}

}  // namespace cacheprobe::results
