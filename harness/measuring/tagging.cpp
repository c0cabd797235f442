#include "measuring/tagging.h"

#include <algorithm>

namespace cacheprobe::measuring {
namespace {

// `volatile` takes no hint, and is the same instruction as relaxed.sys.
Policy with_l2_priority(const Policy& own, const char* priority) {
  std::string name = priority;
  for (const Modifier* row : own.modifiers) {
    if (row->slot != Slot::l2_priority) name += "." + (row->name == "volatile" ? "relaxed.sys" : row->name);
  }
  return parse_policy(name);
}

// A tag leaves what the load does in L1 as it is.
Policy tagged(const Policy& own) { return with_l2_priority(own, "L2::evict_normal"); }

// For a load whose own hint is the tag. With no hint, one that L1 lets go first would be evict-first in L2 as well.
Policy untagged(const Policy& own) {
  return with_l2_priority(own, evicts_first(own) ? "L2::evict_unchanged" : "default");
}

// The variant in which that load is alone in that class.
Tagging alone_in(L2Class which, std::size_t load, const std::vector<CountedLoad>& loads) {
  Tagging tagging(loads.size());
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const L2Class own = own_class(loads[i]);
    if (which == L2Class::tagged) {
      if ((i == load) != (own == L2Class::tagged)) tagging[i] = (i == load ? tagged : untagged)(loads[i].policy);
    } else if (i != load && own != L2Class::tagged &&
               (own == which || own == L2Class::untagged || which == L2Class::untagged)) {
      tagging[i] = tagged(loads[i].policy);
    }
  }
  return tagging;
}

}  // namespace

L2Class own_class(const CountedLoad& load) {
  const Policy& policy = load.policy;
  if (load.has_mixed_classes) return L2Class::untagged;
  if (policy.in(Slot::l2_priority) == nullptr) return evicts_first(policy) ? L2Class::first : L2Class::normal;
  if (policy.has("L2::evict_first")) return L2Class::first;
  if (policy.has("L2::evict_last")) return L2Class::last;
  return policy.has("L2::evict_normal") ? L2Class::tagged : L2Class::normal;
}

// A tag would replace any other priority, which is the very thing to be measured.
L2Class counted_class(const CountedLoad& load) {
  const bool is_plain = own_class(load) == L2Class::normal && !load.policy.has("L2::evict_unchanged");
  return is_plain ? L2Class::tagged : own_class(load);
}

// Only tagged reads are never merged, so they alone count the misses in L1. L2::256B would add reads of its own.
Tagging tagging_for_l1(std::size_t load, const std::vector<CountedLoad>& loads) {
  Tagging tagging = alone_in(L2Class::tagged, load, loads);
  if (loads[load].policy.has("L2::256B")) {
    tagging[load] = tagged(loads[load].policy);
    tagging[load]->modifiers.back() = parse_policy("L2::128B").modifiers.front();
  }
  return tagging;
}

Tagging tagging_for_l2(std::size_t load, const std::vector<CountedLoad>& loads) {
  return alone_in(counted_class(loads[load]), load, loads);
}

std::size_t place_of_tagging(const Tagging& tagging, const std::vector<Tagging>& all) {
  const auto same = [](const auto& a, const auto& b) { return a && b ? a->modifiers == b->modifiers : !a && !b; };
  const auto is_it = [&](const Tagging& other) { return std::ranges::equal(tagging, other, same); };
  return static_cast<std::size_t>(std::ranges::find_if(all, is_it) - all.begin());
}

std::vector<Tagging> taggings_for(const std::vector<CountedLoad>& loads) {
  std::vector<Tagging> all{Tagging(loads.size())};
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (!loads[i].is_counted()) continue;
    for (const Tagging& tagging : {tagging_for_l1(i, loads), tagging_for_l2(i, loads)}) {
      if (place_of_tagging(tagging, all) == all.size()) all.push_back(tagging);
    }
  }
  return all;
}

}  // namespace cacheprobe::measuring
