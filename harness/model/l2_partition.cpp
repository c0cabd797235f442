#include "model/l2_partition.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace cacheprobe::model {

using std::uint32_t;

L2Partition::L2Partition(uint32_t lines, uint32_t occupied, Sectors dirty) {
  Set start;
  start.empty = ways - occupied;
  for (std::uint8_t way = 0; way < ways; ++way) {
    start.order[way] = way;
    if (way >= start.empty && way % 2 == 1) start.lines[way].dirty = dirty;
  }
  sets_.assign(std::max(1U, (lines + ways / 2) / ways), start);
}

L2Partition::Line& L2Partition::touch(Place place, bool evict_first, Cycle now, Line& evicted) {
  Set& set = sets_[place.set];
  uint32_t found = 0;  // The way, plus one. With no early exit the loop becomes a few vector instructions.
  for (uint32_t way = 0; way < ways; ++way) found |= set.tags[way] == place.tag ? way + 1 : 0;

  uint32_t age = 0;
  if (found != 0) {
    const void* entry = std::memchr(set.order.data(), static_cast<int>(found - 1), ways);
    age = static_cast<uint32_t>(static_cast<const std::uint8_t*>(entry) - set.order.data());
  } else {
    age = victim_age(set, now);
    set.tags[set.order[age]] = place.tag;
    evicted = std::exchange(set.lines[set.order[age]], {.ready = static_cast<uint32_t>(now)});
  }
  const std::uint8_t way = set.order[age];
  std::copy(set.order.begin() + age + 1, set.order.end(), set.order.begin() + age);
  set.order.back() = way;
  set.evict_first = (set.evict_first & ~(1U << way)) | (evict_first ? 1U << way : 0);
  return set.lines[way];
}

// Empty ways have never been used, so they are the oldest.
uint32_t L2Partition::victim_age(Set& set, Cycle now) {
  if (set.empty > 0) {
    --set.empty;
    return 0;
  }
  for (uint32_t age = 0; set.evict_first != 0 && age < ways; ++age) {
    const std::uint8_t way = set.order[age];
    if ((set.evict_first >> way & 1U) != 0 && set.lines[way].wait(now) == 0) return age;
  }
  return 0;
}

}  // namespace cacheprobe::model
