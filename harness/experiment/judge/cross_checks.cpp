// Whether the GPU did what the plan says.
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/judge/checks.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/checksum.h"

namespace cacheprobe::experiment {
namespace {

CrossCheck counter_cross_check(const Point& point, const Evidence& evidence, Method method) {
  const Metrics measured = measured_metrics(point, evidence);
  if (measured.find("l1_sectors") == nullptr) return {"counters", Outcome::skipped, why_unmeasured(method, false)};
  std::vector<std::string> differences;
  for (const auto& [name, planned] : planned_metrics(point, evidence.traffic).values) {
    const Metric* counted = measured.find(name);
    if (counted == nullptr) continue;
    const double least = counted->min.value_or(counted->value);
    const double furthest = least != planned.value ? least : counted->max.value_or(counted->value);
    if (furthest == planned.value) continue;
    differences.push_back(
        formatted("{} is {} where the plan has {}", name, count_text(furthest), count_text(planned.value)));
  }
  if (differences.empty()) return {"counters", Outcome::pass, ""};
  return {"counters", Outcome::fail, "by the counters, " + joined(differences, ", and ")};
}

// Without counters, the latency probe counts the sectors. Stored results call that check "twin".
CrossCheck probe_cross_check(const Evidence& evidence) {
  if (!evidence.probe.disagreement.empty()) return {"twin", Outcome::fail, evidence.probe.disagreement};
  if (!evidence.probe.unavailable.empty()) return {"twin", Outcome::skipped, evidence.probe.unavailable};
  return {"twin", evidence.measurement.error.empty() ? Outcome::pass : Outcome::skipped, evidence.measurement.error};
}

CrossCheck checksum_cross_check(const Point& point, const Evidence& evidence) {
  const std::optional<std::uint32_t>& sum = evidence.gpu_checksum;
  if (!sum) {
    const std::string reason = no_checksum_reason(point);
    if (!reason.empty()) return {"checksum", Outcome::not_applicable, reason};
    return {"checksum", Outcome::skipped, "the measurement failed"};
  }
  if (*sum != evidence.host_checksum) {
    return {"checksum", Outcome::fail,
            formatted("the loaded values add up to {:#010x} on the GPU and {:#010x} on the host", *sum,
                      evidence.host_checksum)};
  }
  if (*sum == 0) return {"checksum", Outcome::skipped, "the checksum is 0, as it would be had nothing been loaded"};
  return {"checksum", Outcome::pass, ""};
}

}  // namespace

std::vector<CrossCheck> cross_checks_of(const Point& point, const Evidence& evidence, Method method) {
  if (!point.reads()) return {counter_cross_check(point, evidence, method)};
  return {method == Method::latency ? probe_cross_check(evidence) : counter_cross_check(point, evidence, method),
          checksum_cross_check(point, evidence)};
}

}  // namespace cacheprobe::experiment
