#pragma once

#include <string>
#include <vector>

#include "core/policy/operation.h"

namespace cacheprobe::inline core {

// The place that a modifier takes in an instruction, in PTX's order. Each holds one modifier at most.
enum class Slot { ordering, cache_operator, non_coherent, l1_priority, prefetch_level, l2_priority, l2_prefetch };

// One row of the policy table. A policy is a set of these; the empty set is `default`.
struct Modifier {
  std::string name;  // As PTX writes it, without the dot.
  Slot slot;
  std::vector<Op> ops;
  int least_arch;
  std::vector<std::string> intrinsics;  // CUDA's functions for it, which are spellings too.
  std::vector<Slot> excludes_slots;
  std::vector<std::string> excludes;
  std::string implied_by;    // A modifier that does this one's work, so that the SASS shows that one alone.
  std::string sass_kepler;   // "A/B" is A on a load and B on a store.
  std::string sass_maxwell;  // sm_50 to sm_62.
  std::string sass_turing;   // sm_70 to sm_75.
  std::string sass_ampere;   // sm_80 and later.
  std::string meaning;

  [[nodiscard]] std::string sass(int arch, Op op) const;

  // These orderings add an instruction beside the access, which itself looks as a relaxed one does.
  [[nodiscard]] bool acquires() const { return name.starts_with("acq"); }
  [[nodiscard]] bool releases() const { return name.starts_with("release") || name.starts_with("acq_rel"); }
  [[nodiscard]] bool fences() const { return acquires() || releases(); }
};

[[nodiscard]] const std::vector<Modifier>& policy_table();

// The table has no SASS for anything older.
constexpr int oldest_audited_arch = 32;

}  // namespace cacheprobe::inline core
