#include "core/result/result.h"

namespace cacheprobe::inline core {

std::string counters_name(const Conditions& conditions) {
  if (!conditions.profiler.empty()) return conditions.profiler;
  return conditions.method == Method::counters ? "cupti" : (conditions.method == Method::latency ? "latency" : "none");
}

SelfTestVerdict self_test_verdict(const RunResult& run) {
  if (run.count_points([](const PointResult& point) { return point.status >= Status::fail; }) > 0)
    return SelfTestVerdict::fail;
  const auto is_no_pass = [](const PointResult& point) { return point.status != Status::pass; };
  const bool is_whole = run.conditions.method == Method::counters && run.count_points(is_no_pass) == 0;
  return is_whole ? SelfTestVerdict::pass : SelfTestVerdict::incomplete;
}

int exit_code(const RunResult& run, bool strict) {
  if (run.self_test && self_test_verdict(run) == SelfTestVerdict::incomplete) return 3;
  bool undecided = false;
  bool machine_lacks = false;
  bool expects_of_unsupported = false;
  bool expects_of_others = false;
  for (const ExperimentResult& experiment : run.experiments) {
    for (const PointResult& point : experiment.points) {
      if (point.status >= Status::fail) return 1;
      undecided = undecided || point.lacks_a_check() || (strict && point.status != Status::pass);
      machine_lacks = machine_lacks || point.unchecked == Unchecked::machine_lacks;
      if (point.expectations.empty()) continue;
      (point.status == Status::unsupported ? expects_of_unsupported : expects_of_others) = true;
    }
  }
  if (machine_lacks) return 3;
  const bool no_expectation_could_be_checked = expects_of_unsupported && !expects_of_others;
  return undecided || no_expectation_could_be_checked ? 1 : 0;
}

}  // namespace cacheprobe::inline core
