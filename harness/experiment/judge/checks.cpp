#include "experiment/judge/checks.h"

#include <cmath>

#include "core/support/text.h"
#include "experiment/judge/gather.h"

namespace cacheprobe::experiment {
namespace {

bool belongs_to(const std::string& owner, const Stream& stream) {
  return owner == stream.name || owner == stream.phase_name();
}

// A stream is counted apart only beside other loads. If `owner` makes all the accesses that the metric is about, in the
// launch or in one phase, that figure is its own. This gives the prefix of its name.
std::optional<std::string> prefix_for(const Point& point, const std::string& owner, const MetricKind& kind) {
  const auto is_owned = [&](const Stream& s) { return belongs_to(owner, s); };
  const auto fills = [&](const Workload& part) {
    return part.any([&](const Stream& s) { return is_owned(s) && concerns(kind, s); }) &&
           !part.any([&](const Stream& s) { return !is_owned(s) && concerns(kind, s); });
  };
  if (fills(point)) return "";
  for (const Phase& phase : point.phases()) {
    if (fills(phase)) return phase.name() + ".";
  }
  return std::nullopt;
}

// A metric and the range that the truth lies in, or why there is none.
struct Reading {
  double value = 0;
  double least = 0;
  double most = 0;
  std::string absent = {};
  Outcome without_it = Outcome::skipped;  // What an expectation gets where the metric is absent.
  bool machine_lacks = false;
  bool by_timing = false;
};

// A GPU or counters would have given the metric. That is no shortfall if the user chose to do without them.
Reading unmeasured(const std::string& reason, const PointResult& result, const Conditions& conditions) {
  const bool by_choice = result.named_target != nullptr || conditions.cause.empty();
  if (result.method == Method::model && by_choice) return {.absent = reason, .without_it = Outcome::not_applicable};
  return {.absent = reason, .machine_lacks = !by_choice};
}

// A result that --resume has read keeps only the text of a reason, so the cause has to be told from that.
Reading absent_because(const std::string& reason, const PointResult& result, const Conditions& conditions) {
  if (reason == why_unmeasured(result.method, true) || reason == why_unmeasured(result.method, false))
    return unmeasured(reason, result, conditions);
  if (reason == no_activity_monitor && result.method == Method::model) return unmeasured(reason, result, conditions);
  const bool lacks_counters =
      result.method == Method::latency && !conditions.cause.empty() && reason.starts_with(timing_cannot);
  return {.absent = reason,
          .machine_lacks = lacks_counters || reason == no_activity_monitor || reason.starts_with("this chip has no")};
}

Reading reading_of(const Metric& metric, Unit unit, bool is_of_a_part, const Conditions& conditions) {
  const double value = metric.value;
  // Timing gives bounds, and decides only if all of them lie on one side.
  if (metric.source == Source::latency)
    return {.value = value,
            .least = metric.min.value(),
            .most = metric.max.value(),
            .machine_lacks = !conditions.cause.empty(),
            .by_timing = true};
  // So does the count of an access, which is of another launch than the whole's.
  const double error = is_of_a_part && metric.source == Source::counter ? metric.uncertainty : 0;
  if (error == 0) return {.value = value, .least = value, .most = value};
  return {.value = value,
          .least = std::max(0.0, value - error),
          .most = unit == Unit::rate ? std::min(1.0, value + error) : value + error};
}

// `arg2.l2_hit_rate` is `table.l2_hit_rate`, where that is the argument's name.
std::string under_arguments_name(const std::string& metric, const PointResult& result) {
  const std::string owner = metric.substr(0, metric.find('.'));
  for (const BufferResult& buffer : result.by_buffer) {
    if (buffer.argument.id() == owner) return buffer.argument.label() + metric.substr(owner.size());
  }
  return metric;
}

Reading read_metric(const std::string& typed, const Point& point, const PointResult& result,
                    const Conditions& conditions) {
  const Metrics& metrics = result.metrics;
  if (metrics.values.empty() && (!point.own || metrics.absent.empty())) return {.absent = "the point has no figures"};
  const bool is_known = metrics.values.contains(typed) || metrics.absent.contains(typed);
  const std::string asked = point.own && !is_known ? under_arguments_name(typed, result) : typed;
  const std::string owner = asked.substr(0, asked.find('.'));
  std::string name = asked;
  const MetricKind* kind = find_metric(asked);
  if (kind != nullptr && !metrics.values.contains(name) && !metrics.absent.contains(name)) {
    if (const auto prefix = prefix_for(point, owner, *kind)) name = *prefix + kind->name;
  }
  if (const Metric* metric = metrics.find(name)) {
    const bool is_of_a_part = kind != nullptr && owner != asked && name == asked && !is_phase_name(owner);
    return reading_of(*metric, unit_of(name), is_of_a_part, conditions);
  }
  if (!point.own && kind != nullptr && owner != asked &&
      !point.any([&](const Stream& s) { return belongs_to(owner, s) && concerns(*kind, s); })) {
    return {.absent = formatted("nothing that {} is about happens in {} here", kind->name, owner)};
  }
  auto reason = metrics.absent.find(name);
  if (point.own && reason == metrics.absent.end())
    return {.absent = formatted("{} has no {}", owner, asked.substr(asked.find('.') + 1))};
  if (reason == metrics.absent.end() && kind != nullptr) reason = metrics.absent.find(kind->name);
  if (reason != metrics.absent.end()) return absent_because(reason->second, result, conditions);
  return {.absent = "this source does not give it for " + owner + " alone"};
}

Reading read_ratio(const Expectation& expectation, const Reading& own, const Plan& plan,
                   const std::vector<PointResult>& results, const Conditions& conditions) {
  if (!expectation.reference)
    return {.absent = formatted("--set leaves no point with {} to compare with", expectation.relative_to)};
  const PointResult& other = results[*expectation.reference];
  if (other.status == Status::unsupported)
    return {.absent = formatted("the point with {} is unsupported", expectation.relative_to),
            .without_it = Outcome::not_applicable};
  Reading base = read_metric(expectation.metric, plan.points[*expectation.reference].point, other, conditions);
  if (!base.absent.empty()) {
    base.absent = formatted("at {}, {}", expectation.relative_to, base.absent);
    return base;
  }
  if (base.least <= 0)
    return {.absent =
                formatted("{} may be 0 at {}, so there is no ratio", expectation.metric, expectation.relative_to)};
  return {.value = own.value / base.value,
          .least = own.least / base.most,
          .most = own.most / base.least,
          .machine_lacks = own.machine_lacks || base.machine_lacks,
          .by_timing = own.by_timing || base.by_timing};
}

CheckedExpectation check_verdict(const Expectation& expectation, const KernelAudit& audit) {
  if (contains(expectation.verdicts, audit.verdict)) return {expectation, Outcome::pass, ""};
  if (audit.verdict == Verdict::unchecked) return {expectation, Outcome::skipped, unaudited_reason(audit)};
  std::vector<std::string> wanted;
  wanted.reserve(expectation.verdicts.size());
  for (const Verdict verdict : expectation.verdicts) wanted.push_back(name_of(verdict));
  return {expectation, Outcome::fail,
          formatted("the audit says {}, expected {}", name_of(audit.verdict), joined(wanted, " or "))};
}

CheckedExpectation check_bounds(const Expectation& expectation, const Reading& reading) {
  if (!reading.absent.empty()) return {expectation, reading.without_it, reading.absent, reading.machine_lacks};
  const bool ratio = !expectation.relative_to.empty();
  const auto text = [&](double value) {
    return ratio ? formatted("{:.4g}", value) : metric_text(expectation.metric, value);
  };
  const std::string subject =
      ratio ? formatted("the ratio of {} to that at {}", expectation.metric, expectation.relative_to)
            : expectation.metric;
  const double rounding = 1e-12 * std::abs(reading.value);  // "93.75%" need not be the very double that 7680/8192 is.
  const auto too_low = [&](double value) { return expectation.min && value < *expectation.min - rounding; };
  const auto too_high = [&](double value) { return expectation.max && value > *expectation.max + rounding; };
  if (!too_low(reading.least) && !too_high(reading.most)) return {expectation, Outcome::pass, ""};
  const bool low = too_low(reading.most);
  if (!low && !too_high(reading.least)) {
    return {expectation, Outcome::skipped,
            formatted("{} {} between {} and {}, which does not decide the expectation",
                      reading.by_timing ? "timing puts" : "the counters put", subject, text(reading.least),
                      text(reading.most)),
            reading.machine_lacks};
  }
  const char* relation = expectation.min == expectation.max ? "exactly" : (low ? "at least" : "at most");
  return {expectation, Outcome::fail,
          formatted("{} is {}, expected {} {}", subject, text(reading.value), relation,
                    text(low ? *expectation.min : *expectation.max))};
}

}  // namespace

std::string unaudited_reason(const KernelAudit& audit) { return "the SASS is unchecked: " + audit.reason; }

CheckedExpectation check_expectation(const Expectation& expectation, const Plan& plan,
                                     const std::vector<PointResult>& results, std::size_t index,
                                     const Conditions& conditions) {
  if (expectation.metric == "sass") return check_verdict(expectation, results[index].audit);
  const Reading own = read_metric(expectation.metric, plan.points[index].point, results[index], conditions);
  const bool ratio = !expectation.relative_to.empty() && own.absent.empty();
  return check_bounds(expectation, ratio ? read_ratio(expectation, own, plan, results, conditions) : own);
}

}  // namespace cacheprobe::experiment
