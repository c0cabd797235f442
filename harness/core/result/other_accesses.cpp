#include "core/result/other_accesses.h"

namespace cacheprobe::inline core {

std::vector<std::string> OtherAccesses::counter_names() const {
  std::vector<std::string> names;
  if (bulk_copies) names.insert(names.end(), {counters::bulk_reads, counters::bulk_writes, counters::bulk_reductions});
  if (atoms) names.insert(names.end(), {counters::atom_requests, counters::atom_sectors});
  // ptxas makes a `red` of an `atom` whose result is not used.
  if (atoms || reds) names.insert(names.end(), {counters::red_requests, counters::red_sectors});
  if (textures) names.insert(names.end(), {counters::texture_sectors, counters::texture_hits});
  return names;
}

}  // namespace cacheprobe::inline core
