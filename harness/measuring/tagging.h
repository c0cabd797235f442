#pragma once

#include <optional>
#include <vector>

#include "core/policy/policy.h"
#include "measuring/class_counts.h"

// Each load of a kernel is counted in a variant in which no other load shares its class in L2.
namespace cacheprobe::measuring {

struct CountedLoad {
  Policy policy;                   // With the priority of its cache hint, if it has one.
  bool has_mixed_classes = false;  // Its hint is not known, or it is for a fraction, or a window covers it.
  double l1_sectors = 0;
  bool passes_l1_by = false;  // As a bulk copy does. It has no sectors, and shares a class with the others.
  bool takes_tag = false;     // It passes L1 by, and yet is counted: its tagged reads at L2 are all that it asks for.

  [[nodiscard]] bool is_counted() const { return l1_sectors > 0 || takes_tag; }
};

// The policy that each load has in a variant; none where it keeps its own. A new one is for all of its accesses.
using Tagging = std::vector<std::optional<Policy>>;

// The variants that by_load() needs. The first is the kernel itself.
[[nodiscard]] std::vector<Tagging> taggings_for(const std::vector<CountedLoad>& loads);

// The variants that count a load's misses in L1 and in L2. For a plain load they are one.
[[nodiscard]] Tagging tagging_for_l1(std::size_t load, const std::vector<CountedLoad>& loads);
[[nodiscard]] Tagging tagging_for_l2(std::size_t load, const std::vector<CountedLoad>& loads);

// The size of `all` if it is not among them.
[[nodiscard]] std::size_t place_of_tagging(const Tagging& tagging, const std::vector<Tagging>& all);

// The class that a load is in, and the one that tagging_for_l2() leaves to it alone.
[[nodiscard]] L2Class own_class(const CountedLoad& load);
[[nodiscard]] L2Class counted_class(const CountedLoad& load);

}  // namespace cacheprobe::measuring
