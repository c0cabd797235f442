#include "results/compare/compare.h"

#include <set>

namespace cacheprobe::results {
namespace {

bool is_decided(std::optional<Outcome> outcome) { return outcome == Outcome::pass || outcome == Outcome::fail; }

// An outcome is empty where that result has no such check.
void add_outcome_change(const std::string& subject, std::optional<Outcome> old, std::optional<Outcome> now,
                        std::vector<Change>& changes) {
  if (old == now) return;
  Change change{.subject = subject, .before = old ? name_of(*old) : "-", .after = now ? name_of(*now) : "-"};
  if (now == Outcome::fail) {
    change.drift = Drift::worse;
  } else if (is_decided(old) && !is_decided(now)) {
    change.drift = Drift::worse;
    change.amount = no_longer_checked;
  } else if (old == Outcome::fail) {
    change.drift = Drift::better;
  } else {
    return;
  }
  changes.push_back(std::move(change));
}

void add_cross_check_changes(const PointResult& before, const PointResult& after, std::vector<Change>& changes) {
  std::map<std::string, std::pair<std::optional<Outcome>, std::optional<Outcome>>> outcomes;
  // A latency probe, whose key is "twin", makes the same check as the counters.
  const auto role = [](const CrossCheck& check) { return check.name == "twin" ? "counters" : check.name; };
  for (const CrossCheck& check : before.cross_checks) outcomes[role(check)].first = check.outcome;
  for (const CrossCheck& check : after.cross_checks) outcomes[role(check)].second = check.outcome;
  for (const auto& [name, pair] : outcomes) add_outcome_change(name, pair.first, pair.second, changes);
}

bool same_expectation(const Expectation& a, const Expectation& b) {
  return a.metric == b.metric && a.min == b.min && a.max == b.max && a.verdicts == b.verdicts &&
         a.relative_to == b.relative_to;
}

bool same_subject(const Expectation& a, const Expectation& b) { return a.metric == b.metric; }

// Those that are the same are paired first. The rest go by their metrics, since a bound may have been edited or may
// follow the GPU.
void add_expectation_changes(const PointResult& before, const PointResult& after, std::vector<Change>& changes) {
  std::vector<CheckedExpectation> old = before.expectations;
  std::vector<CheckedExpectation> now = after.expectations;
  const auto subject = [](const CheckedExpectation& checked) {
    const std::string& metric = checked.expectation.metric;
    return metric.starts_with("require ") || metric.starts_with("forbid ") ? metric : "expect " + metric;
  };
  for (const auto match : {same_expectation, same_subject}) {
    std::vector<CheckedExpectation> unpaired;
    for (const CheckedExpectation& checked : old) {
      const auto partner = std::ranges::find_if(
          now, [&](const CheckedExpectation& other) { return match(checked.expectation, other.expectation); });
      if (partner == now.end()) {
        unpaired.push_back(checked);
        continue;
      }
      add_outcome_change(subject(checked), checked.outcome, partner->outcome, changes);
      now.erase(partner);
    }
    old = std::move(unpaired);
  }
  for (const CheckedExpectation& gone : old) add_outcome_change(subject(gone), gone.outcome, std::nullopt, changes);
  for (const CheckedExpectation& added : now) add_outcome_change(subject(added), std::nullopt, added.outcome, changes);
}

// How many streams have that verdict. In the user's code it is operations, on each pointer if `by_argument`, so that
// unrolling does not count.
std::size_t accesses_with(Verdict verdict, const KernelAudit& audit, bool by_argument) {
  std::set<std::string> distinct;
  for (std::size_t i = 0; i < audit.accesses.size(); ++i) {
    const std::optional<AccessFacts>& facts = audit.accesses[i].facts;
    if (audit.accesses[i].verdict == verdict)
      distinct.insert(facts ? facts->op + (by_argument ? facts->argument : "") : std::to_string(i));
  }
  return distinct.size();
}

// A kernel's verdict is that of its worst access, which would hide any other.
void add_access_verdicts(const KernelAudit& before, const KernelAudit& after, std::vector<Change>& changes) {
  const auto has_argument = [](const AccessAudit& access) { return access.facts && !access.facts->argument.empty(); };
  const bool by_argument = std::ranges::any_of(before.accesses, has_argument);
  std::set<Verdict> verdicts;
  for (const AccessAudit& access : after.accesses) {
    if (access.verdict != Verdict::ok && access.verdict <= after.verdict) verdicts.insert(access.verdict);
  }
  for (const Verdict verdict : verdicts) {
    const std::size_t old = accesses_with(verdict, before, by_argument);
    const std::size_t now = accesses_with(verdict, after, by_argument);
    if (now <= old) continue;
    changes.push_back({.subject = name_of(verdict) + " accesses",
                       .before = std::to_string(old),
                       .after = std::to_string(now),
                       .drift = Drift::worse});
  }
}

void add_audit_changes(const KernelAudit& before, const KernelAudit& after, std::vector<Change>& changes) {
  Change change{.subject = "audit", .before = name_of(before.verdict), .after = name_of(after.verdict)};
  if (after.verdict == before.verdict) {
    change.drift = Drift::noise;
  } else if (after.verdict == Verdict::unchecked) {
    change.drift = Drift::worse;
    change.amount = no_longer_checked;
  } else if (before.verdict == Verdict::unchecked) {
    change.drift = Drift::unchecked;
  } else {
    change.drift = after.verdict > before.verdict ? Drift::worse : Drift::better;
  }
  if (change.drift != Drift::noise) changes.push_back(change);
  if (change.drift < Drift::unchecked) add_access_verdicts(before, after, changes);
}

}  // namespace

void add_check_changes(const PointResult& before, const PointResult& after, std::vector<Change>& changes) {
  add_audit_changes(before.audit, after.audit, changes);
  add_cross_check_changes(before, after, changes);
  add_expectation_changes(before, after, changes);
}

}  // namespace cacheprobe::results
