#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/policy/access.h"

namespace cacheprobe::run {

// Something in a kernel that can be given a policy of its own. This is all that the search knows of the kernel.
struct TunableAccess {
  std::string name;
  Policy own;
  std::vector<Policy> legal;
  // Accesses that are alike in these are also tried under one policy together.
  Op op = Op::load;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t executions = 0;
  bool is_bulk = false;
};

// A policy for each access, in their order.
using Assignment = std::vector<Policy>;

// The policies that an access could have without a change in what the kernel computes, which differ from its own in
// hints alone. One with an ordering, `cv` or `wt` has only its own. No other gets any of those, or `.nc`. A load of a
// written buffer that passes L1 by goes on doing so. Of each set that compiles alike it has the shortest.
[[nodiscard]] std::vector<Policy> legal_policies(const Access& access, int arch, bool buffer_is_written);

// A policy has three parts that act on their own, so they can be searched one at a time. But what a load does in L1
// implies a priority in L2, so `l1_and_l2` sets those two together.
enum class PolicyPart { l1, l2_priority, l2_prefetch, l1_and_l2 };

// The parts that a move of this kind sets.
[[nodiscard]] std::vector<PolicyPart> parts_within(PolicyPart part);

// A change to one part of the policies of some accesses.
struct Move {
  std::vector<std::size_t> accesses;
  PolicyPart part = PolicyPart::l1;
  Policy policy;  // It has the modifiers of that part alone.
};

// Moves for each access, and for like accesses together, since changing one of three streams seldom makes a difference.
[[nodiscard]] std::vector<Move> possible_moves(const std::vector<TunableAccess>& accesses);

// None if the move gives some access a policy that PTX forbids.
[[nodiscard]] std::optional<Assignment> after(const Move& move, Assignment policies);

}  // namespace cacheprobe::run
