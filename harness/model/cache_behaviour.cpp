#include "model/cache_behaviour.h"

#include <limits>

namespace cacheprobe::model {
namespace {

L1Priority l1_priority(const Access& access) {
  const Policy& policy = access.policy;
  if (access.does().is_atomic() || access.op == Op::discard) return L1Priority::invalidate;
  if (!access.does().uses_l1) return L1Priority::bypass;
  if (!access.may_use_l1 && !policy.has("nc")) return L1Priority::bypass;
  const bool never_allocates = policy.has("lu") || policy.has("L1::no_allocate");
  // A store stays in L1 whatever its scope.
  if (access.loads() && !stays_in_l1(policy)) {
    const bool coherent = !never_allocates || policy.is_coherent();
    if (coherent) return L1Priority::invalidate;
  }
  if (never_allocates) return L1Priority::no_allocate;
  if (policy.has("L1::evict_unchanged")) return L1Priority::unchanged;
  if (policy.has("L1::evict_last")) return L1Priority::last;
  return evicts_first(policy) ? L1Priority::first : L1Priority::normal;
}

L2Priority l2_priority(const Access& access) {
  if (access.op == Op::prefetch && access.policy.has("L2::evict_last")) return L2Priority::last;
  // In spite of their names, L1's two lowest priorities reach L2 too.
  return evicts_first(access.policy) ? L2Priority::first : L2Priority::normal;
}

Upkeep upkeep_of(Op op) {
  if (op == Op::bulk_prefetch) return Upkeep::bulk_prefetch;
  if (op == Op::discard) return Upkeep::discard;
  return op == Op::applypriority ? Upkeep::demote : Upkeep::prefetch;
}

Selection selection_by(const Hint& hint) {
  L2Priority priority = L2Priority::normal;  // Which is what L2::evict_unchanged does.
  if (hint.priority == "L2::evict_first") priority = L2Priority::first;
  if (hint.priority == "L2::evict_normal") priority = L2Priority::demote;
  if (hint.priority == "L2::evict_last") priority = L2Priority::last;
  return {.lines = std::numeric_limits<std::uint64_t>::max(),
          .sixteenths = static_cast<std::uint32_t>(hint.sixteenths),
          .picked = priority};
}

}  // namespace

Selection persisting_window(std::uint64_t address, std::uint64_t bytes, double share, std::uint64_t line_bytes) {
  const std::uint64_t first = address / line_bytes;
  const std::uint64_t last = (address + bytes - 1) / line_bytes;
  return {.first_line = first,
          .lines = last - first + 1,
          // Unlike a hint's fraction, even a whole number of sixteenths goes up to the next.
          .sixteenths = static_cast<std::uint32_t>(share * 16) + 1,
          .picked = L2Priority::last,
          .others = L2Priority::first};
}

CacheBehaviour behaviour_of(const Access& written, int arch, const Selection& window) {
  const Access access = as_compiled(written, arch);
  CacheBehaviour behaviour{.counted_as = access.does().counted_as,
                           .upkeep = upkeep_of(access.op),
                           .l1 = l1_priority(access),
                           .l2 = l2_priority(access)};
  // Before Volta, L1 caches loads alone. A store removes the line that it would make stale.
  if (arch < 70 && behaviour.stores() && behaviour.l1 != L1Priority::bypass) behaviour.l1 = L1Priority::invalidate;
  // Before Maxwell, L1's lines have no sectors. A .nc load goes through the read-only cache, whose lines do.
  behaviour.fills_whole_line = arch < 50 && !access.policy.has("nc");
  // A hint outranks the window, which covers only what the load and store unit moves. A bulk prefetch leaves its lines
  // normal even with L2::evict_first.
  const bool heeds_window = access.does().moves_data() && !access.does().uses_tma() && access.op != Op::tex;
  const bool loses_hint = access.op == Op::bulk_prefetch && access.policy.has("L2::evict_first");
  if (heeds_window) behaviour.selection = window;
  if (const std::optional<Hint> hint = hint_of(access); hint && !loses_hint) behaviour.selection = selection_by(*hint);
  behaviour.empties_l1 = access.policy.empties_l1();
  behaviour.prefetch_bytes = prefetch_bytes(access.policy);
  return behaviour;
}

}  // namespace cacheprobe::model
