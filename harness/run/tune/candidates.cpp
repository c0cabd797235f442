#include "run/tune/candidates.h"

#include <map>
#include <set>
#include <tuple>

namespace cacheprobe::run {
namespace {

// A prefetch names a level or a priority but not both, so there they are one part.
Part part_of(const Modifier& row) {
  if (row.slot == Slot::l2_priority || row.slot == Slot::prefetch_level) return Part::l2_priority;
  return row.slot == Slot::l2_prefetch ? Part::l2_prefetch : Part::l1;
}

Policy part_alone(Policy policy, Part part) {
  std::erase_if(policy.modifiers, [&](const Modifier* row) { return part_of(*row) != part; });
  return policy;
}

bool keeps_meaning(const experiment::Point& point, const experiment::Stream& stream, const Policy& policy) {
  const Policy& own = stream.access.policy;
  if (const Modifier* ordering = own.in(Slot::ordering)) return policy.in(Slot::ordering) == ordering;
  if (own.has("cv") || own.has("wt")) return policy.in(Slot::cache_operator) == own.in(Slot::cache_operator);
  // A load that skips L1 may be there to see what other SMs have written.
  const bool written = stream.loads() && point.writes_to(stream);
  return !written || (!policy.has("nc") && (!own.has("cg") || policy.has("cg")));
}

// Each stream alone; then those with one op, those with one op and size, and all that are as long as the longest.
std::set<std::vector<std::size_t>> stream_groups(const experiment::Point& point) {
  std::uint64_t longest = 0;
  for (const experiment::Stream& stream : point.streams) longest = std::max(longest, stream.addresses.accesses);
  std::map<std::tuple<int, Op, std::uint64_t>, std::vector<std::size_t>> alike;
  for (const experiment::Stream& stream : point.streams) {
    const Op op = stream.access.op;
    alike[{0, op, stream.index}].push_back(stream.index);
    alike[{1, op, 0}].push_back(stream.index);
    alike[{2, op, stream.addresses.size}].push_back(stream.index);
    if (stream.addresses.accesses == longest) alike[{3, Op::load, stream.addresses.size}].push_back(stream.index);
  }
  std::set<std::vector<std::size_t>> groups;
  for (const auto& [key, members] : alike) groups.insert(members);
  return groups;
}

}  // namespace

Assignment assignment_of(const experiment::Point& point) {
  Assignment policies;
  for (const experiment::Stream& stream : point.streams) policies.push_back({stream.access.policy.modifiers});
  return policies;
}

experiment::Point with_policies(experiment::Point point, const Assignment& policies) {
  for (experiment::Stream& stream : point.streams) {
    stream.access.policy = policies.at(stream.index);
    for (auto& [key, value] : point.params) {
      if (key == stream.name + ".policy") value = stream.access.policy.name();
    }
  }
  return point;
}

std::vector<Policy> candidate_policies(const experiment::Point& point, const experiment::Stream& stream) {
  static const std::vector<Policy> combinations = [] {
    std::vector<Policy> all = all_combinations();
    std::erase_if(all, [](const Policy& policy) { return !clash_in(policy).empty(); });
    // Of two that are as short, one without an ordering is the better known: cg before relaxed.gpu.
    const auto rank = [](const Policy& policy) {
      return std::pair(policy.modifiers.size(), policy.in(Slot::ordering) != nullptr);
    };
    std::stable_sort(all.begin(), all.end(), [&](const Policy& a, const Policy& b) { return rank(a) < rank(b); });
    return all;
  }();
  const int arch = point.target->arch;
  std::vector<Policy> candidates;
  std::set<std::string> forms;
  for (const Policy& policy : combinations) {
    Access access = stream.access;
    access.policy = policy;
    if (!broken_rule(access).empty() || !unsupported_reason(access, arch).empty()) continue;
    if (as_compiled(access, arch).policy.modifiers != policy.modifiers || !keeps_meaning(point, stream, policy))
      continue;
    if (forms.insert(sass_form(access, arch).text()).second) candidates.push_back(policy);
  }
  return candidates;
}

std::vector<Move> possible_moves(const experiment::Point& point) {
  std::vector<std::map<std::pair<Part, std::string>, Policy>> parts(point.streams.size());
  for (const experiment::Stream& stream : point.streams) {
    for (const Policy& policy : candidate_policies(point, stream)) {
      for (const Part part : {Part::l1, Part::l2_priority, Part::l2_prefetch}) {
        const Policy alone = part_alone(policy, part);
        parts[stream.index].emplace(std::pair(part, alone.name()), alone);
      }
    }
  }
  std::vector<Move> moves;
  for (const std::vector<std::size_t>& group : stream_groups(point)) {
    for (const auto& choice : parts[group.front()]) {
      const auto allows = [&](std::size_t stream) { return parts[stream].contains(choice.first); };
      if (std::all_of(group.begin(), group.end(), allows)) moves.push_back({group, choice.first.first, choice.second});
    }
  }
  return moves;
}

std::optional<Assignment> after(const Move& move, Assignment policies) {
  for (const std::size_t stream : move.streams) {
    std::vector<const Modifier*>& rows = policies.at(stream).modifiers;
    std::erase_if(rows, [&](const Modifier* row) { return part_of(*row) == move.part; });
    rows.insert(rows.end(), move.policy.modifiers.begin(), move.policy.modifiers.end());
    std::sort(rows.begin(), rows.end());
    if (!clash_in(policies[stream]).empty()) return std::nullopt;
  }
  return policies;
}

}  // namespace cacheprobe::run
