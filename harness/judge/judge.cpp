#include "judge/judge.h"

#include <cmath>

#include "judge/findings.h"
#include "judge/prediction.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

Metrics planned_metrics(const Point& point, const std::vector<Traffic>& traffic) {
  const Traffic loads = total_traffic(point, traffic, Op::load);
  const Traffic stores = total_traffic(point, traffic, Op::store);
  Metrics metrics;
  const auto add_count = [&](const char* name, std::uint64_t count) {
    metrics.values[name] = {static_cast<double>(count), Source::plan};
  };
  const auto add_efficiency = [&](const char* name, const Traffic& part) {
    if (part.sectors == 0) return;
    metrics.values[name] = {static_cast<double>(part.distinct_bytes) / static_cast<double>(part.sectors * sector_bytes),
                            Source::plan};
  };
  add_count("load_instructions", loads.instructions);
  add_count("store_instructions", stores.instructions);
  add_count("requested_bytes", loads.requested_bytes + stores.requested_bytes);
  add_count("l1_sectors", loads.sectors);
  add_efficiency("load_efficiency", loads);
  add_efficiency("store_efficiency", stores);
  return metrics;
}

std::string why_absent(const Point& point, const std::string& name, const Conditions& conditions) {
  const MetricKind* kind = find_metric(name);
  if (kind != nullptr && kind->about && !point.has(*kind->about))
    return formatted("no stream {}s", name_of(*kind->about));
  if (name == "latency_cycles" && !point.chases()) return "only a chase has dependent loads";
  const bool timed = unit_of(name) > Unit::rate && unit_of(name) != Unit::other;
  switch (conditions.method) {
    case Method::model:
      return timed ? "the model predicts no times" : "nothing was run on a GPU";
    case Method::latency:
    case Method::timing_only:
      return timed ? "the measurement failed" : "counters were not read";
    default:
      return "the measurement failed";
  }
}

bool loads_run(const KernelAudit& audit) {
  return audit.verdict == Verdict::ok || audit.verdict == Verdict::unchecked || audit.verdict == Verdict::modifier_lost;
}

// The twin and the model both make the planned accesses, so they say nothing of a kernel that does not.
Metrics indirect_metrics(const Metrics& metrics, const std::string& unavailable, const KernelAudit& audit) {
  const std::string reason = loads_run(audit) ? unavailable : "the kernel does not make the planned accesses";
  if (reason.empty()) return metrics;
  return {{}, {{"l1_hit_rate", reason}, {"l2_read_sectors", reason}, {"l2_hit_rate", reason}}};
}

Metrics predicted_metrics(const Point& point, const Evidence& evidence) {
  return indirect_metrics(evidence.prediction ? model_metrics(point, *evidence.prediction) : Metrics(),
                          evidence.unpredictable, evidence.audit);
}

Metrics gather_metrics(const Plan& plan, const Point& point, const Metrics& planned, const Evidence& evidence,
                       const Conditions& conditions) {
  Metrics metrics = planned;
  metrics.merge(evidence.measurement.metrics);
  if (conditions.method == Method::model) metrics.merge(predicted_metrics(point, evidence));
  if (conditions.method == Method::latency)
    metrics.merge(indirect_metrics(evidence.twin.metrics, evidence.twin.unavailable, evidence.audit));
  const Metric* counted = metrics.find("l1_sectors");
  if (counted->source == Source::counter && counted->value == planned.find("l1_sectors")->value &&
      point.has(Op::load)) {
    metrics.values["load_efficiency"].source = Source::counter;
  }
  if (evidence.audit.verdict == Verdict::removed || evidence.audit.verdict == Verdict::guarded) {
    // Cycles round loads that never ran are no latency. The bandwidth stays: it is the classic false reading.
    if (metrics.values.erase("latency_cycles") > 0) metrics.absent["latency_cycles"] = "the loads did not run";
  }
  std::vector<std::string> names = names_in(metric_kinds);
  names.insert(names.end(), plan.counters.begin(), plan.counters.end());
  for (const std::string& name : names) {
    if (metrics.find(name) == nullptr) metrics.absent.emplace(name, why_absent(point, name, conditions));
  }
  return metrics;
}

Witness counter_witness(const Point& point, const Metrics& planned, const Metrics& metrics,
                        const Conditions& conditions) {
  if (metrics.find("l1_sectors")->source != Source::counter) {
    return {"counters", Outcome::skipped, why_absent(point, "", conditions)};
  }
  std::vector<std::string> differences;
  for (const char* name : {"load_instructions", "store_instructions", "l1_sectors"}) {
    const Metric& counted = *metrics.find(name);
    const double expected = planned.find(name)->value;
    const double furthest = counted.min.value_or(counted.value) != expected ? counted.min.value_or(counted.value)
                                                                            : counted.max.value_or(counted.value);
    if (furthest == expected) continue;
    differences.push_back(
        formatted("{} is {} where the plan has {}", name, count_text(furthest), count_text(expected)));
  }
  if (differences.empty()) return {"counters", Outcome::pass, ""};
  return {"counters", Outcome::fail, "by the counters, " + joined(differences, ", and ")};
}

// Without counters, it is the twin that counts its sectors.
Witness twin_witness(const Evidence& evidence) {
  if (!evidence.twin.disagreement.empty()) return {"twin", Outcome::fail, evidence.twin.disagreement};
  if (!evidence.twin.unavailable.empty()) return {"twin", Outcome::skipped, evidence.twin.unavailable};
  return {"twin", evidence.measurement.error.empty() ? Outcome::pass : Outcome::skipped, evidence.measurement.error};
}

Witness checksum_witness(const Point& point, const Evidence& evidence, const Conditions& conditions) {
  const std::optional<ChecksumRun>& run = evidence.measurement.checksum;
  if (!run) {
    const bool no_sum = point.launch.sink != Sink::value;
    return {"checksum", Outcome::skipped,
            no_sum ? "only sink = \"value\" gives a checksum" : why_absent(point, "", conditions)};
  }
  if (run->sum != evidence.host_checksum) {
    return {"checksum", Outcome::fail,
            formatted("the loaded values add up to {:#010x} on the GPU and {:#010x} on the host", run->sum,
                      evidence.host_checksum)};
  }
  if (run->sum == 0) return {"checksum", Outcome::skipped, "the checksum is 0, as it would be had nothing been loaded"};
  return {"checksum", Outcome::pass, ""};
}

// "a.l1_hit_rate" is the launch's own where `a` is the only stream that the metric is about.
std::string whole_launch_name(const Point& point, const std::string& name) {
  const MetricKind* kind = find_metric(name);
  if (kind == nullptr || name == kind->name) return name;
  const auto is_about = [&](const Stream& stream) { return !kind->about || stream.access.op == *kind->about; };
  const auto is_named = [&](const Stream& stream) { return name.starts_with(stream.name + "."); };
  const auto agrees = [&](const Stream& stream) { return is_about(stream) == is_named(stream); };
  return std::all_of(point.streams.begin(), point.streams.end(), agrees) ? kind->name : name;
}

CheckedExpectation check_verdict(const Expectation& expectation, const KernelAudit& audit) {
  if (contains(expectation.verdicts, audit.verdict)) return {expectation, Outcome::pass, ""};
  if (audit.verdict == Verdict::unchecked) return {expectation, Outcome::skipped, audit.reason};
  std::vector<std::string> wanted;
  wanted.reserve(expectation.verdicts.size());
  for (const Verdict verdict : expectation.verdicts) wanted.push_back(name_of(verdict));
  return {expectation, Outcome::fail,
          formatted("the audit says {}, expected {}", name_of(audit.verdict), joined(wanted, " or "))};
}

CheckedExpectation check_metric(const Expectation& expectation, const Point& point, const Metrics& metrics) {
  const bool known = metrics.values.contains(expectation.metric) || metrics.absent.contains(expectation.metric);
  const std::string name = known ? expectation.metric : whole_launch_name(point, expectation.metric);
  const Metric* metric = metrics.find(name);
  if (metric == nullptr) {
    const auto reason = metrics.absent.find(name);
    return {expectation, Outcome::skipped,
            reason != metrics.absent.end() ? reason->second : "this source does not give it for one stream"};
  }
  const double rounding = 1e-12 * std::abs(metric->value);  // "93.75%" need not be the very double that 7680/8192 is.
  const auto too_low = [&](double value) { return expectation.min && value < *expectation.min - rounding; };
  const auto too_high = [&](double value) { return expectation.max && value > *expectation.max + rounding; };
  // Timing gives bounds, and decides only if all of them lie on one side.
  const bool bounded = metric->source == Source::latency;
  const double least = bounded ? metric->min.value() : metric->value;
  const double most = bounded ? metric->max.value() : metric->value;
  if (!too_low(least) && !too_high(most)) return {expectation, Outcome::pass, ""};
  const bool low = too_low(most);
  if (!low && !too_high(least)) {
    return {expectation, Outcome::skipped,
            formatted("timing puts {} between {} and {}, which does not decide the expectation", expectation.metric,
                      metric_text(name, least), metric_text(name, most))};
  }
  const char* relation = expectation.min == expectation.max ? "exactly" : (low ? "at least" : "at most");
  return {expectation, Outcome::fail,
          formatted("{} is {}, expected {} {}", expectation.metric, metric_text(name, metric->value), relation,
                    metric_text(name, low ? *expectation.min : *expectation.max))};
}

// The worst outcome decides, and only its reasons are given.
void settle(PointResult& result, Method method) {
  std::map<Outcome, std::vector<std::string>> reasons;
  const auto add = [&](Outcome outcome, const std::string& reason) {
    if (outcome != Outcome::pass && !contains(reasons[outcome], reason)) reasons[outcome].push_back(reason);
  };
  bool excused = false;
  for (const CheckedExpectation& checked : result.expectations) {
    const Expectation& expectation = checked.expectation;
    excused = excused || (expectation.metric == "sass" && checked.outcome == Outcome::pass);
    add(checked.outcome, checked.outcome == Outcome::fail
                             ? formatted("{} ({})", checked.reason, expectation.where.text())
                             : checked.reason);
  }
  const Verdict verdict = result.audit.verdict;
  excused = excused && verdict != Verdict::ok && verdict != Verdict::unchecked;
  if (verdict == Verdict::unchecked) {
    add(Outcome::skipped, "the SASS is unchecked: " + result.audit.reason);
  } else if (verdict != Verdict::ok && !excused) {
    add(Outcome::fail, result.audit.reason);
  }
  for (const Witness& witness : result.witnesses) {
    if (!excused || method == Method::timing_only) add(witness.outcome, witness.reason);
  }
  result.status = reasons.empty() ? Status::pass : (reasons.contains(Outcome::fail) ? Status::fail : Status::skipped);
  if (result.status == Status::pass && method == Method::model) result.status = Status::predicted;
  if (!reasons.empty()) result.reasons = reasons.rbegin()->second;
}

}  // namespace

PointResult judge_point(const Plan& plan, const PlannedPoint& planned, const Evidence& evidence,
                        const Conditions& conditions) {
  const Point& point = planned.point;
  PointResult result;
  result.params = point.params;
  result.audit = evidence.audit;
  if (!planned.unsupported.empty()) {
    result.status = Status::unsupported;
    result.reasons = {planned.unsupported};
    for (const Expectation& expectation : planned.expectations) {
      result.expectations.push_back({expectation, Outcome::skipped, planned.unsupported});
    }
    return result;
  }
  const bool audit_only = conditions.method == Method::audit_only;
  if (!audit_only) {
    const Metrics by_plan = planned_metrics(point, evidence.traffic);
    result.metrics = gather_metrics(plan, point, by_plan, evidence, conditions);
    if (conditions.on_gpu()) {
      const bool by_twin = conditions.method == Method::latency && point.has(Op::load);
      result.witnesses.push_back(by_twin ? twin_witness(evidence)
                                         : counter_witness(point, by_plan, result.metrics, conditions));
      if (point.has(Op::load)) result.witnesses.push_back(checksum_witness(point, evidence, conditions));
      if (evidence.prediction) result.prediction = predicted_metrics(point, evidence);
    }
  }
  for (const Expectation& expectation : planned.expectations) {
    if (expectation.metric == "sass") {
      result.expectations.push_back(check_verdict(expectation, result.audit));
    } else if (!audit_only) {
      result.expectations.push_back(check_metric(expectation, point, result.metrics));
    }
  }
  result.findings = find_findings(point, plan.target, result.audit, result.metrics);
  if (evidence.prediction && !evidence.prediction->sampling.empty())
    result.findings.push_back({"model_sampled", evidence.prediction->sampling});
  settle(result, conditions.method);
  if (!conditions.on_gpu() && !evidence.unpredictable.empty() && result.status == Status::predicted) {
    result.status = Status::skipped;
    result.reasons = {evidence.unpredictable};
  }
  if (!evidence.measurement.error.empty()) {
    result.status = Status::error;
    result.reasons = {evidence.measurement.error};
  }
  return result;
}

std::string metric_text(const std::string& metric, double value) {
  switch (unit_of(metric)) {
    case Unit::rate:
      return formatted("{:.5g}%", 100 * value);
    case Unit::bytes:
      return bytes_text(value);
    default:
      return value == std::floor(value) || std::abs(value) >= 10'000 ? count_text(value) : formatted("{:.5g}", value);
  }
}

int exit_code(const RunResult& run, bool strict) {
  for (const ExperimentResult& experiment : run.experiments) {
    for (const PointResult& point : experiment.points) {
      if (point.status >= (strict ? Status::predicted : Status::fail)) return 1;
    }
  }
  return 0;
}

}  // namespace cacheprobe
