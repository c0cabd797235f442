// What is the same, and what is not, between points of one sweep.
#include <cmath>
#include <map>
#include <tuple>

#include "core/result/metric_kinds.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/findings/rules.h"

namespace cacheprobe::experiment::findings {
namespace {

const Metric& time_of(const Observation& seen) { return *seen.metrics.find("time_us"); }

double noise_between(const Observation& a, const Observation& b) {
  return timer_resolution_us + time_of(a).uncertainty + time_of(b).uncertainty;
}

// Returns the points that were timed and whose loads ran, the fastest first.
Family by_time(Family family) {
  std::erase_if(family, [](const Observation* seen) {
    return seen->metrics.find("time_us") == nullptr || seen->audit.verdict > Verdict::modifier_lost;
  });
  std::stable_sort(family.begin(), family.end(),
                   [](const Observation* a, const Observation* b) { return time_of(*a).value < time_of(*b).value; });
  return family;
}

// Each member joins the first group whose first member it is like. Groups of one are dropped.
template <class Alike>
std::vector<Family> grouped(const Family& family, const Alike& alike) {
  constexpr std::ptrdiff_t most_compared = 64;  // So that a long sweep of unlike points takes linear time.
  std::vector<Family> groups;
  for (const Observation* seen : family) {
    const auto recent = groups.end() - std::min(most_compared, groups.end() - groups.begin());
    const auto group = std::find_if(recent, groups.end(), [&](const Family& g) { return alike(*g.front(), *seen); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(seen);
  }
  std::erase_if(groups, [](const Family& group) { return group.size() < 2; });
  return groups;
}

bool agree_within(double share, std::optional<double> a, std::optional<double> b) {
  return a && b && std::abs(*a - *b) <= share * std::max(*a, *b);
}

// Describes each metric that differs between the two points by clearly more than its uncertainty.
std::vector<std::string> differences(const Observation& fast, const Observation& slow,
                                     const std::vector<std::string>& counters) {
  std::vector<std::string> names{"l2_hit_rate", "dram_read_bytes", "dram_write_bytes", "sm_clock_mhz"};
  names.insert(names.end(), counters.begin(), counters.end());
  std::vector<std::string> texts;
  for (const std::string& name : names) {
    const Metric* a = fast.metrics.find(name);
    const Metric* b = slow.metrics.find(name);
    if (a == nullptr || b == nullptr) continue;
    double least_gap = 0.05 * std::max(a->value, b->value);
    if (unit_of(name) == Unit::rate) least_gap = 0.02;
    if (unit_of(name) == Unit::bytes) least_gap = std::max(least_gap, *value_of(fast, "requested_bytes") / 50);
    const double gap = std::max(least_of(*a) - most_of(*b), least_of(*b) - most_of(*a));
    if (gap <= least_gap) continue;
    const auto text = [&](double value) {
      return unit_of(name) == Unit::rate ? formatted("{:.1f}%", 100 * value) : metric_text(name, value);
    };
    texts.push_back(formatted("{} ({} against {})", name, text(b->value), text(a->value)));
  }
  return texts;
}

}  // namespace

void add_same_instructions(const std::vector<Observation>& observations) {
  struct Users {
    std::vector<std::string> policies;
    Family points;
  };
  std::map<std::tuple<std::size_t, int, std::string, std::string>, Users> by_instruction;
  for (const Observation& seen : observations) {
    for (const Stream& stream : seen.point.streams) {
      const AccessAudit& access = seen.audit.accesses.at(stream.index);
      if (access.verdict != Verdict::ok && access.verdict != Verdict::modifier_lost) continue;
      // A tensor copy's promotion is in its tensor map, so the same instruction does something else.
      if (stream.access.op == Op::bulk_tensor && prefetch_bytes(stream.access.policy) > 0) continue;
      Users& users = by_instruction[{stream.index, seen.point.target->arch, access.sass, access.hint}];
      if (!contains(users.policies, stream.access.policy.name())) users.policies.push_back(stream.access.policy.name());
      users.points.push_back(&seen);
    }
  }
  for (auto& [instruction, users] : by_instruction) {
    if (users.policies.size() < 2) continue;
    const std::string last = users.policies.back();
    users.policies.pop_back();
    const std::string text = formatted("{} and {} compile to the same instruction, {}", joined(users.policies, ", "),
                                       last, std::get<2>(instruction));
    for (const Observation* seen : users.points) seen->add({.id = "same_instruction", .text = text});
  }
}

void add_ties(const Family& family, const std::string& axis) {
  const auto tie = [](const Observation& a, const Observation& b) {
    return value_of(a, "requested_bytes") == value_of(b, "requested_bytes") &&
           time_of(b).value - time_of(a).value <= noise_between(a, b);
  };
  const Family timed = by_time(family);
  for (const Family& group : grouped(timed, tie)) {
    const Observation& first = *group.front();
    const Observation& last = *group.back();
    std::vector<std::size_t> rows;
    for (const Observation* seen : group) rows.push_back(seen->index + 1);
    std::sort(rows.begin(), rows.end());
    const std::string text = formatted(
        "{} makes no measurable difference between #{}: they take {:.4g} to {:.4g} us, and the noise is {:.1f} us",
        axis, rows_text(rows, 8), time_of(first).value, time_of(last).value, noise_between(first, last));
    // A tie for first place matters most.
    const double weight =
        static_cast<double>(group.size()) + (&first == timed.front() ? static_cast<double>(timed.size()) : 0);
    for (const Observation* seen : group)
      seen->add({.id = "no_measurable_difference", .text = text, .topic = "ties along " + axis, .weight = weight});
  }
}

void add_equal_counts(const Family& family, const std::string& axis, const std::vector<std::string>& counters) {
  const auto equal = [](const Observation& a, const Observation& b) {
    return value_of(a, "requested_bytes") == value_of(b, "requested_bytes") &&
           value_of(a, "l1_sectors") == value_of(b, "l1_sectors") &&
           value_of(a, "atomic_sectors") == value_of(b, "atomic_sectors") &&
           value_of(a, "texture_sectors") == value_of(b, "texture_sectors") &&
           agree_within(0.01, value_of(a, "l2_read_sectors"), value_of(b, "l2_read_sectors"));
  };
  for (const Family& group : grouped(by_time(family), equal)) {
    const Observation& fast = *group.front();
    const Observation& slow = *group.back();
    const double ratio = time_of(slow).value / time_of(fast).value;
    if (time_of(slow).value - 2 * noise_between(fast, slow) < 1.2 * time_of(fast).value) continue;
    const std::vector<std::string> differing = differences(fast, slow, counters);
    const std::string text = formatted(
        "#{} takes {:.2f} times as long as #{} with the same L1 and L2 sectors; besides {} ({} against {}), {}",
        slow.index + 1, ratio, fast.index + 1, axis, value_text(axis, *slow.point.param(axis)),
        value_text(axis, *fast.point.param(axis)),
        differing.empty() ? no_cause_found : "they differ in " + joined(differing, " and "));
    for (const Observation* seen : group)
      seen->add(
          {.id = "equal_counts_unequal_times", .text = text, .topic = "equal counts along " + axis, .weight = ratio});
  }
}

}  // namespace cacheprobe::experiment::findings
