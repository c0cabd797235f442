#include "judge/judge.h"

#include <cmath>

#include "judge/findings.h"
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
  if (!conditions.no_gpu.empty()) return "nothing was run on a GPU";
  return conditions.no_counters.empty() ? "the measurement failed" : "counters were not read";
}

Metrics gather_metrics(const Plan& plan, const Point& point, const Metrics& planned, const Evidence& evidence,
                       const Conditions& conditions) {
  Metrics metrics = planned;
  metrics.merge(evidence.measurement.metrics);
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
  const std::string name = whole_launch_name(point, expectation.metric);
  const Metric* metric = metrics.find(name);
  if (metric == nullptr) {
    const auto reason = metrics.absent.find(name);
    return {expectation, Outcome::skipped,
            reason != metrics.absent.end() ? reason->second : "counters cannot tell streams apart"};
  }
  const double rounding = 1e-12 * std::abs(metric->value);  // "93.75%" need not be the very double that 7680/8192 is.
  const bool low = expectation.min && metric->value < *expectation.min - rounding;
  const bool high = expectation.max && metric->value > *expectation.max + rounding;
  if (!low && !high) return {expectation, Outcome::pass, ""};
  const char* relation = expectation.min == expectation.max ? "exactly" : (low ? "at least" : "at most");
  return {expectation, Outcome::fail,
          formatted("{} is {}, expected {} {}", expectation.metric, metric_text(name, metric->value), relation,
                    metric_text(name, low ? *expectation.min : *expectation.max))};
}

// The worst outcome decides, and only its reasons are given.
void settle(PointResult& result, bool measured) {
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
    if (!excused || !measured) add(witness.outcome, witness.reason);
  }
  result.status = reasons.empty() ? Status::pass : (reasons.contains(Outcome::fail) ? Status::fail : Status::skipped);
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
  if (!conditions.audit_only) {
    const Metrics by_plan = planned_metrics(point, evidence.traffic);
    result.metrics = gather_metrics(plan, point, by_plan, evidence, conditions);
    result.witnesses.push_back(counter_witness(point, by_plan, result.metrics, conditions));
    if (point.has(Op::load)) result.witnesses.push_back(checksum_witness(point, evidence, conditions));
  }
  for (const Expectation& expectation : planned.expectations) {
    if (expectation.metric == "sass") {
      result.expectations.push_back(check_verdict(expectation, result.audit));
    } else if (!conditions.audit_only) {
      result.expectations.push_back(check_metric(expectation, point, result.metrics));
    }
  }
  result.findings = find_findings(point, plan.target, result.audit, result.metrics);
  settle(result, conditions.no_gpu.empty() && conditions.no_counters.empty());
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
      if (point.status >= (strict ? Status::skipped : Status::fail)) return 1;
    }
  }
  return 0;
}

}  // namespace cacheprobe
