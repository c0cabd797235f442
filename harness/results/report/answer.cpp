#include "results/report/answer.h"

#include <cmath>

#include "core/result/keys.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/columns.h"

namespace cacheprobe::results {
namespace {

using PointList = std::vector<const PointResult*>;

// Rates that are this far apart are worth a sentence, as are other figures that differ by this share.
constexpr double telling_difference = 0.05;

constexpr double background_dram_bytes = 65536;

// It is 0 for an own kernel, which has no planned bytes.
double requested_by(const PointResult* point) {
  const Metric* bytes = point->metrics.find("requested_bytes");
  return bytes != nullptr ? bytes->value : 0;
}

// The most points that request the same bytes.
PointList doing_equal_work(const PointList& points) {
  std::map<double, PointList> groups;
  for (const PointResult* point : points) groups[requested_by(point)].push_back(point);
  PointList largest;
  for (const auto& [bytes, group] : groups) {
    if (group.size() >= largest.size()) largest = group;
  }
  return largest;
}

// The points whose kernels did what was asked. A prediction is never ranked against a measurement.
PointList comparable_points(const ExperimentResult& experiment) {
  PointList points;
  for (const PointResult& point : experiment.points) {
    const bool fails_a_check =
        std::ranges::any_of(point.cross_checks, [](const CrossCheck& check) { return check.outcome == Outcome::fail; });
    if (point.status != Status::error && point.status != Status::unsupported && !fails_a_check &&
        point.audit.verdict <= Verdict::modifier_lost && !point.has_finding("gpu_shared"))
      points.push_back(&point);
  }
  const auto is_measured = [](const PointResult* point) { return on_gpu(point->method); };
  if (std::ranges::any_of(points, is_measured)) std::erase_if(points, std::not_fn(is_measured));
  return points;
}

// The points that have a metric, the lowest first.
struct RankedPoints {
  RankedPoints(PointList all, std::string metric) : name(std::move(metric)), points(std::move(all)) {
    std::erase_if(points, [&](const PointResult* point) { return point->metrics.find(name) == nullptr; });
    std::ranges::stable_sort(points, {}, [&](const PointResult* point) { return of(point).value; });
  }

  [[nodiscard]] const Metric& of(const PointResult* point) const { return point->metrics.values.at(name); }
  [[nodiscard]] std::string text(const PointResult* point) const { return metric_cell(name, point->metrics).text; }

  [[nodiscard]] bool surely_rises(const PointResult* from, const PointResult* to) const {
    const Metric& low = of(from);
    const Metric& high = of(to);
    const double most = low.source == Source::latency ? *low.max : low.value + low.uncertainty;
    const double least = high.source == Source::latency ? *high.min : high.value - high.uncertainty;
    if (unit_of(name) == Unit::rate) return least - most >= telling_difference;
    double resolution = unit_of(name) == Unit::microseconds ? timer_resolution_us : 0;
    // Background traffic can be many times the DRAM bytes of a kernel that stays in the caches.
    if (unit_of(name) == Unit::bytes) resolution = std::max(requested_by(to) / 100, background_dram_bytes);
    return least - most > telling_difference * std::abs(high.value) + resolution;
  }

  [[nodiscard]] bool differ() const { return points.size() > 1 && surely_rises(points.front(), points.back()); }

  std::string name;
  PointList points;
};

const char* unit_suffix(const std::string& name) {
  const Unit unit = unit_of(name);
  if (unit == Unit::microseconds) return " us";
  return unit == Unit::gigabytes_per_second ? " GB/s" : (unit == Unit::cycles ? " cycles" : "");
}

// "#3: size=1 MiB", with the axes in which the point differs from the other.
std::string contrast_label(const ExperimentResult& experiment, const PointResult& point, const PointResult& other) {
  std::vector<std::string> parts;
  for (const std::string& axis : experiment.axes) {
    const Value& value = *find_param(point.params, axis);
    if (value == *find_param(other.params, axis)) continue;
    parts.push_back((axis == "case" ? "" : axis_heading(experiment, axis) + "=") + value_text(axis, value));
  }
  return formatted("#{}{}{}", experiment.number_of(point), parts.empty() ? "" : ": ", joined(parts, ", "));
}

std::string range_sentence(const ExperimentResult& experiment, const RankedPoints& ranked) {
  // Where several points tie, the one that is named must not pass for the only one.
  const auto end_text = [&](const PointResult* end, const PointResult* neighbour, const PointResult* other_end) {
    return formatted("{}{} ({}{})", ranked.text(end), unit_suffix(ranked.name),
                     ranked.text(neighbour) == ranked.text(end) ? "e.g. " : "",
                     contrast_label(experiment, *end, *other_end));
  };
  const PointList& points = ranked.points;
  return formatted("{}: from {} to {}.", metric_title(ranked.name), end_text(points.front(), points[1], points.back()),
                   end_text(points.back(), points[points.size() - 2], points.front()));
}

// "L1 hit rate: 93.75% for ca, nc; 0.00% for cg." It is empty unless the sweep is over one list of names, and their
// rates fall into two or three tight groups.
std::string groups_sentence(const ExperimentResult& experiment, const RankedPoints& ranked) {
  constexpr double widest_group = 0.02;
  constexpr std::size_t most_points = 24;
  if (unit_of(ranked.name) != Unit::rate || experiment.axes.size() != 1 || ranked.points.size() > most_points)
    return "";
  const std::string& axis = experiment.axes.front();
  std::vector<PointList> groups;
  for (const PointResult* point : ranked.points) {
    if (!std::holds_alternative<std::string>(*find_param(point->params, axis))) return "";
    if (groups.empty() || ranked.surely_rises(groups.back().back(), point)) groups.emplace_back();
    groups.back().push_back(point);
    if (ranked.of(point).value - ranked.of(groups.back().front()).value > widest_group) return "";
  }
  if (groups.size() < 2 || groups.size() > 3) return "";
  std::vector<std::string> clauses;
  for (PointList& group : groups) {
    const std::string low = ranked.text(group.front());
    const std::string high = ranked.text(group.back());
    std::ranges::sort(group);
    const auto name_in = [&](const PointResult* point) { return value_text(axis, *find_param(point->params, axis)); };
    clauses.insert(clauses.begin(), formatted("{} for {}", low == high ? low : formatted("{} to {}", low, high),
                                              joined(transformed(group, name_in), ", ")));
  }
  return formatted("{}: {}.", metric_title(ranked.name), joined(clauses, "; "));
}

bool is_a_speed(const std::string& name) { return *unit_suffix(name) != '\0'; }

// The metrics that have expectations, those with the most first. Counts are left out: they say little by themselves.
std::vector<std::string> metrics_asked_about(const PointList& points) {
  std::vector<std::string> names;
  std::map<std::string, std::size_t> counts;
  for (const PointResult* point : points) {
    for (const CheckedExpectation& checked : point->expectations) {
      const std::string& name = checked.expectation.metric;
      if (find_metric(name) != nullptr && unit_of(name) != Unit::count && ++counts[name] == 1) names.push_back(name);
    }
  }
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) { return counts.at(name); });
  return names;
}

}  // namespace

std::vector<std::string> answer_sentences(const ExperimentResult& experiment) {
  PointList points = comparable_points(experiment);
  std::vector<std::string> names = metrics_asked_about(points);
  // A sum over phases says little, since each is there to do something else.
  const bool has_phases = std::ranges::any_of(
      points, [](const PointResult* point) { return point->metrics.find("phase2.requested_bytes") != nullptr; });
  if (!has_phases) {
    names.insert(names.end(), {"l1_hit_rate", "texture_hit_rate", "l2_hit_rate", "latency_cycles"});
    names.emplace_back(has_own_kernel(experiment) ? "time_us" : "bandwidth_gbs");
  }
  std::vector<std::string> sentences;
  for (const bool of_speed : {false, true}) {
    for (const std::string& name : names) {
      if (is_a_speed(name) != of_speed) continue;
      // That more work takes more bytes and more time is no answer.
      const bool grows_with_work = unit_of(name) == Unit::bytes || unit_of(name) == Unit::microseconds;
      RankedPoints ranked(grows_with_work ? doing_equal_work(points) : points, name);
      if (of_speed)
        std::erase_if(ranked.points, [](const PointResult* p) { return p->has_finding("too_short_to_time"); });
      if (!ranked.differ()) continue;
      const std::string groups = groups_sentence(experiment, ranked);
      sentences.push_back(groups.empty() ? range_sentence(experiment, ranked) : groups);
      // The sentence on speed is about the same points.
      if (grows_with_work) points = ranked.points;
      break;
    }
  }
  return sentences;
}

}  // namespace cacheprobe::results
