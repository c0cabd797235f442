#include "plan/plan.h"

#include "plan/sweep.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

// An expectation that picks nothing can never fail, so it is a mistake, unless --set is what left it idle.
void refuse_if_idle_in_file(const ExpectEntry& entry, Config config, const Target& target) {
  if (!config.overrides.empty()) {
    config.overrides.clear();
    try {
      if (contains(picked_points(entry, expand_sweep(config, target).points, target), true)) return;
    } catch (const InputError&) {
      return;  // The file leaves values to --set, so it has no points of its own.
    }
  }
  throw InputError(entry.when.front().where,
                   "`when` picks none of the points, so this expectation would check nothing; give it values that "
                   "the sweep has (`cacheprobe dump` lists the points once it is removed)");
}

std::vector<std::string> distinct_counters(const Config& config) {
  constexpr std::string_view allowed = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.";
  std::vector<std::string> counters;
  for (const Literal& counter : config.counters) {
    if (counter.text.find("__") == std::string::npos || counter.text.find('.') == std::string::npos ||
        counter.text.find_first_not_of(allowed) != std::string::npos) {
      throw InputError(counter.where, formatted("`{}` is not a counter; use Nsight Compute's full names, such as "
                                                "lts__t_sectors.sum (`ncu --query-metrics` lists them)",
                                                counter.text));
    }
    if (!contains(counters, counter.text)) counters.push_back(counter.text);
  }
  return counters;
}

}  // namespace

std::string unsupported_reason(const Point& point, int arch) {
  for (const Stream& stream : point.streams) {
    std::string reason = unsupported_reason(stream.access, arch);
    if (!reason.empty()) return reason;
  }
  return "";
}

std::vector<const Point*> points_of(const std::vector<Plan>& plans) {
  std::vector<const Point*> points;
  for (const Plan& plan : plans) {
    for (const PlannedPoint& planned : plan.points) points.push_back(&planned.point);
  }
  return points;
}

Plan make_plan(const Config& config, const Target& target) {
  Sweep sweep = expand_sweep(config, target);
  Plan plan{config.name, config.description, config.text, target, sweep.axes, distinct_counters(config), {}};
  plan.points.resize(sweep.points.size());
  for (const ExpectEntry& entry : config.expects) {
    const std::vector<Expectation> checks = read_checks(entry, config, target);
    const std::vector<bool> picked = picked_points(entry, sweep.points, target);
    if (!contains(picked, true)) refuse_if_idle_in_file(entry, config, target);
    for (std::size_t i = 0; i < picked.size(); ++i) {
      std::vector<Expectation>& expectations = plan.points[i].expectations;
      if (picked[i]) expectations.insert(expectations.end(), checks.begin(), checks.end());
    }
  }
  for (std::size_t i = 0; i < sweep.points.size(); ++i) {
    plan.points[i].unsupported = unsupported_reason(sweep.points[i], target.arch);
    plan.points[i].point = std::move(sweep.points[i]);
  }
  return plan;
}

}  // namespace cacheprobe
