#include "model/treatment.h"

namespace cacheprobe::model {

Treatment treatment_of(const Access& access) {
  const Policy& policy = access.policy;
  const bool stores = access.op == Op::store;
  const bool streams = policy.has("cs") || policy.has("L1::evict_first");
  const bool passes_through = policy.has("lu") || policy.has("L1::no_allocate");
  // ptxas drops the cg of cg.nc, and a store stays in L1 whatever its scope.
  const bool coherent = !stores && !policy.has("nc") && (policy.has("cg") || policy.has("cv"));

  // In spite of their names, L1's two lowest priorities reach L2 too.
  Treatment treatment{.stores = stores, .l2_evict_first = streams || passes_through};
  if (streams) treatment.l1 = L1Priority::first;
  if (policy.has("L1::evict_unchanged")) treatment.l1 = L1Priority::unchanged;
  if (policy.has("L1::evict_last")) treatment.l1 = L1Priority::last;
  if (coherent || passes_through) treatment.l1 = L1Priority::bypass;
  if (policy.has("L2::64B")) treatment.prefetch_bytes = 64;
  if (policy.has("L2::128B")) treatment.prefetch_bytes = 128;
  if (policy.has("L2::256B")) treatment.prefetch_bytes = 256;
  return treatment;
}

}  // namespace cacheprobe::model
