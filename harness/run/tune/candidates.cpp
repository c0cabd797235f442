#include "run/tune/candidates.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/support/names.h"

namespace cacheprobe::run {
namespace {

// A prefetch names a level or a priority but not both, so there they are one part.
PolicyPart part_of(const Modifier& row) {
  if (row.slot == Slot::l2_priority || row.slot == Slot::prefetch_level) return PolicyPart::l2_priority;
  return row.slot == Slot::l2_prefetch ? PolicyPart::l2_prefetch : PolicyPart::l1;
}

Policy part_alone(Policy policy, PolicyPart part) {
  std::erase_if(policy.modifiers, [&](const Modifier* row) { return !contains(parts_within(part), part_of(*row)); });
  return policy;
}

bool is_ordered(const Policy& policy) {
  return policy.in(Slot::ordering) != nullptr || policy.has("cv") || policy.has("wt");
}

bool keeps_meaning(const Access& access, bool buffer_is_written, const Policy& policy) {
  const Policy& own = access.policy;
  if (is_ordered(policy) || (policy.has("nc") && !own.has("nc"))) return false;
  if (!access.loads() || !buffer_is_written || stays_in_l1(own)) return true;
  // A load that skips L1 may be there to see what other SMs have written.
  return own.has("cg") ? policy.has("cg") : !stays_in_l1(policy);
}

// A hint that keeps in L2 what L1 lets go first, or that keeps a line in both.
bool is_worth_trying_as_one(const Policy& policy) {
  return evicts_first(policy) ? policy.has("L2::evict_normal")
                              : policy.has("L1::evict_last") && policy.has("L2::evict_last");
}

// Each access alone, and the sets of those that are alike in some way.
std::set<std::vector<std::size_t>> access_groups(const std::vector<TunableAccess>& accesses) {
  std::uint64_t most_executions = 0;
  for (const TunableAccess& access : accesses) most_executions = std::max(most_executions, access.executions);
  std::set<std::vector<std::size_t>> groups;
  std::map<std::pair<Op, bool>, std::vector<std::size_t>> by_op;
  std::map<std::tuple<Op, bool, std::uint64_t>, std::vector<std::size_t>> by_op_and_size;
  std::map<std::uint64_t, std::vector<std::size_t>> busiest_by_size;
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const TunableAccess& access = accesses[i];
    groups.insert({i});
    by_op[{access.op, access.is_bulk}].push_back(i);
    by_op_and_size[{access.op, access.is_bulk, access.buffer_bytes}].push_back(i);
    if (access.executions == most_executions) busiest_by_size[access.buffer_bytes].push_back(i);
  }
  for (const auto& entry : by_op) groups.insert(entry.second);
  for (const auto& entry : by_op_and_size) groups.insert(entry.second);
  for (const auto& entry : busiest_by_size) groups.insert(entry.second);
  return groups;
}

}  // namespace

std::vector<PolicyPart> parts_within(PolicyPart part) {
  return part == PolicyPart::l1_and_l2 ? std::vector{PolicyPart::l1, PolicyPart::l2_priority} : std::vector{part};
}

std::vector<Policy> legal_policies(const Access& access, int arch, bool buffer_is_written) {
  if (is_ordered(access.policy)) return {Policy{access.policy.modifiers}};
  static const std::vector<Policy> combinations = [] {
    std::vector<Policy> all = all_combinations();
    std::erase_if(all, [](const Policy& policy) { return !clash_in(policy).empty(); });
    return all;
  }();
  std::vector<Policy> legal;
  std::set<std::string> forms;
  for (const Policy& policy : combinations) {
    Access changed = access;
    changed.policy = policy;
    if (!broken_rule(changed).empty() || !unsupported_reason(changed, arch).empty()) continue;
    const bool survives_ptxas = as_compiled(changed, arch).policy.modifiers == policy.modifiers;
    if (!survives_ptxas || !keeps_meaning(access, buffer_is_written, policy)) continue;
    if (forms.insert(sass_form(changed, arch).text()).second) legal.push_back(policy);
  }
  return legal;
}

std::vector<Move> possible_moves(const std::vector<TunableAccess>& accesses) {
  // For each access, the values that each part has among its legal policies.
  std::vector<std::map<std::pair<PolicyPart, std::string>, Policy>> choices(accesses.size());
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    for (const Policy& policy : accesses[i].legal) {
      for (const PolicyPart part : {PolicyPart::l1, PolicyPart::l2_priority, PolicyPart::l2_prefetch}) {
        const Policy alone = part_alone(policy, part);
        choices[i].emplace(std::pair(part, alone.name()), alone);
      }
      const Policy both = part_alone(policy, PolicyPart::l1_and_l2);
      if (is_worth_trying_as_one(both)) choices[i].emplace(std::pair(PolicyPart::l1_and_l2, both.name()), both);
    }
  }
  std::vector<Move> moves;
  for (const std::vector<std::size_t>& group : access_groups(accesses)) {
    for (const auto& choice : choices[group.front()]) {
      const auto allows = [&](std::size_t access) { return choices[access].contains(choice.first); };
      if (std::all_of(group.begin(), group.end(), allows))
        moves.push_back({.accesses = group, .part = choice.first.first, .policy = choice.second});
    }
  }
  return moves;
}

std::optional<Assignment> after(const Move& move, Assignment policies) {
  for (const std::size_t access : move.accesses) {
    std::vector<const Modifier*>& rows = policies.at(access).modifiers;
    std::erase_if(rows, [&](const Modifier* row) { return contains(parts_within(move.part), part_of(*row)); });
    rows.insert(rows.end(), move.policy.modifiers.begin(), move.policy.modifiers.end());
    std::sort(rows.begin(), rows.end());
    if (!clash_in(policies[access]).empty()) return std::nullopt;
  }
  return policies;
}

}  // namespace cacheprobe::run
