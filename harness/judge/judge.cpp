#include "judge/judge.h"

#include "findings/findings.h"
#include "judge/checks.h"
#include "judge/gather.h"
#include "judge/witnesses.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

// All of a result that depends on no other point.
PointResult observe(const Plan& plan, const PlannedPoint& planned, const Evidence& evidence, Method method) {
  const Point& point = planned.point;
  PointResult result;
  result.params = point.params;
  result.audit = evidence.audit;
  result.method = point.local || method == Method::audit_only ? method : Method::model;
  if (!point.local) result.named_target = point.target;
  if (!planned.unsupported.empty()) {
    result.status = Status::unsupported;
    result.reasons = {planned.unsupported};
    return result;
  }
  if (result.method == Method::audit_only) return result;
  const PointResult* kept = evidence.kept;
  result.metrics = kept != nullptr ? kept->metrics : gather_metrics(point, plan.counters, evidence, result.method);
  if (on_gpu(result.method)) {
    result.witnesses = kept != nullptr ? kept->witnesses : hear_witnesses(point, evidence, method);
    if (evidence.prediction) result.prediction = predicted_metrics(point, evidence);
  }
  return result;
}

// The worst outcome decides, and only its reasons are given.
void settle(PointResult& result, const Evidence& evidence, bool on_models_word) {
  if (!evidence.measurement.error.empty()) {
    result.status = Status::error;
    result.reasons = {evidence.measurement.error};
    return;
  }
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
  if (on_gpu(result.method) && !result.audit.stand_in.empty())
    add(Outcome::skipped, "no nvdisasm here could audit the code that the driver made");
  for (const Witness& witness : result.witnesses) {
    if (!excused || result.method == Method::timing_only) add(witness.outcome, witness.reason);
  }
  if (evidence.measurement.shared) add(Outcome::skipped, "another process was using the GPU");
  if (result.method == Method::model && !evidence.unpredictable.empty()) add(Outcome::skipped, evidence.unpredictable);
  if (reasons.empty()) {
    result.status = on_models_word ? Status::predicted : Status::pass;
  } else {
    result.status = reasons.contains(Outcome::fail) ? Status::fail : Status::skipped;
    result.reasons = reasons.rbegin()->second;
  }
}

Residency residency_of(const Point& point, const Evidence& evidence) {
  const std::uint64_t known = evidence.resident_blocks;
  return {known > 0 ? known : estimated_resident_blocks(point), known == 0};
}

void add_circumstances(const Evidence& evidence, PointResult& result) {
  if (evidence.measurement.shared) {
    result.findings.push_back({"gpu_shared",
                               "another process took turns on the GPU, so times can be too long and L2 can have lost "
                               "lines; run it again on an idle GPU"});
  }
  if (evidence.prediction && !evidence.prediction->sampling.empty())
    result.findings.push_back({"model_sampled", evidence.prediction->sampling, "model_sampled"});
  if (evidence.kept == nullptr || evidence.prediction) return;
  for (const Finding& finding : evidence.kept->findings) {
    if (finding.id == "model_sampled") result.findings.push_back({finding.id, finding.text, finding.id});
  }
}

}  // namespace

std::vector<PointResult> judge_plan(const Plan& plan, const std::vector<Evidence>& evidence, Method method) {
  std::vector<PointResult> results;
  for (std::size_t i = 0; i < plan.points.size(); ++i)
    results.push_back(observe(plan, plan.points[i], evidence[i], method));

  std::vector<Observation> observations;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const PlannedPoint& planned = plan.points[i];
    PointResult& result = results[i];
    bool on_models_word = result.method == Method::model;
    for (const Expectation& expectation : planned.expectations) {
      if (!planned.unsupported.empty()) {
        result.expectations.push_back({expectation, Outcome::skipped, planned.unsupported});
      } else if (expectation.metric == "sass" || method != Method::audit_only) {
        result.expectations.push_back(check_expectation(expectation, plan, results, i));
        if (expectation.reference && results[*expectation.reference].method == Method::model) on_models_word = true;
      }
    }
    if (!planned.unsupported.empty()) continue;
    settle(result, evidence[i], on_models_word);
    if (result.status == Status::error) continue;
    observations.push_back({i, planned.point, result.audit, result.metrics, evidence[i].traffic,
                            residency_of(planned.point, evidence[i]), result.findings});
    add_circumstances(evidence[i], result);
  }
  add_findings(observations, plan.axes, plan.counters);
  return results;
}

std::string counters_name(const Conditions& conditions) {
  if (!conditions.profiler.empty()) return conditions.profiler;
  return conditions.method == Method::counters ? "cupti" : (conditions.method == Method::latency ? "latency" : "none");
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
