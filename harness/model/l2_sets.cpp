#include "model/l2_sets.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

namespace cacheprobe::model {
namespace {

using std::int16_t;

constexpr unsigned hash_bits = 11;
constexpr int16_t order_step = 1 << hash_bits;

// Keys are signed, because SSE2 compares nothing else.
constexpr int16_t key_at(uint32_t order) {
  return static_cast<int16_t>(std::numeric_limits<int16_t>::min() + static_cast<int>(order) * order_step);
}

int16_t short_hash(uint32_t tag) { return static_cast<int16_t>(tag * 0x85ebca6bU >> (32 - hash_bits)); }

uint32_t first_way(uint32_t bits) { return static_cast<uint32_t>(std::countr_zero(bits)); }

}  // namespace

inline int16_t L2Sets::Set::key(uint32_t way) const {
  int16_t value = 0;
  std::memcpy(&value, reinterpret_cast<const char*>(keys.data()) + way * sizeof value, sizeof value);
  return value;
}

inline uint32_t L2Sets::Set::ways_with_hash(uint32_t tag) const {
  constexpr int16_t mask = order_step - 1;
  const int16_t hash = short_hash(tag);
  return bits_of((keys[0] & mask) == hash, (keys[1] & mask) == hash, (keys[2] & mask) == hash);
}

inline uint32_t L2Sets::Set::oldest() const {
  constexpr int16_t second = key_at(1);
  return bits_of(keys[0] < second, keys[1] < second, keys[2] < second);
}

inline uint32_t L2Sets::Set::oldest_among(uint32_t candidates) const {
  if (const uint32_t of_all = oldest() & candidates; of_all != 0) return first_way(of_all);
  int least = std::numeric_limits<int>::max();  // A key, with its way in the five bits below it.
  for (; candidates != 0; candidates &= candidates - 1) {
    const uint32_t way = first_way(candidates);
    least = std::min(least, key(way) * 32 + static_cast<int>(way));
  }
  return static_cast<uint32_t>(least) % 32;
}

inline void L2Sets::Set::make_newest(uint32_t way, uint32_t tag) {
  const int16_t old = key(way);  // Each newer way moves one place down.
  keys[0] -= (keys[0] > old) & order_step;
  keys[1] -= (keys[1] > old) & order_step;
  keys[2] -= (keys[2] > old) & order_step;
  const auto newest = static_cast<int16_t>(key_at(ways - 1) + short_hash(tag));
  std::memcpy(reinterpret_cast<char*>(keys.data()) + way * sizeof newest, &newest, sizeof newest);
}

L2Sets::L2Sets(uint32_t sets, uint32_t occupied, Sectors dirty, uint32_t set_aside, std::pmr::memory_resource* memory)
    : set_aside_(set_aside), sets_(memory), lines_(memory) {
  Set set;
  std::array<Line, ways> contents{};
  set.empty = ways - occupied;
  for (uint32_t way = 0; way < ways; ++way) {
    set.keys[way / 8][way % 8] = key_at(way);
    if (way >= set.empty && way % 2 == 1) contents[way].dirty = dirty;
    if (contents[way].dirty != 0) set.dirty |= 1U << way;
  }
  sets_.assign(sets, set);
  lines_.assign(sets, contents);
}

uint32_t L2Sets::ways_with(Place place) const {
  uint32_t found = sets_[place.set].ways_with_hash(place.tag);
  while (found != 0 && lines_[place.set][first_way(found)].tag != place.tag) found &= found - 1;
  return found;
}

L2Sets::Line& L2Sets::touch(Place place, L2Priority priority, Cycle now, Line& evicted) {
  Set& set = sets_[place.set];
  Line* const lines = lines_[place.set].data();
  const uint32_t found = ways_with(place);
  uint32_t way = 0;
  if (found != 0) {
    way = first_way(found);
  } else {
    way = victim(set, lines, now);
    evicted = lines[way];
    lines[way] = {.tag = place.tag, .ready = static_cast<uint32_t>(now)};
    set.evict_first &= ~(1U << way);
    set.dirty &= ~(1U << way);
  }
  set.make_newest(way, place.tag);
  const uint32_t bit = 1U << way;
  if (priority == L2Priority::normal) {
    set.evict_first &= ~bit;
  } else if (priority == L2Priority::first) {
    set.evict_first |= bit & ~set.evict_last;
  } else if (priority == L2Priority::demote) {
    set.evict_last &= ~bit;
  } else {
    protect(place.set, way);
  }
  return lines[way];
}

[[gnu::noinline]] void L2Sets::protect(uint32_t set_index, uint32_t way) {
  Set& set = sets_[set_index];
  set.evict_first &= ~(1U << way);
  set.evict_last |= 1U << way;
  // Where the share is no whole number of ways, some sets round it up and some down.
  const auto most = static_cast<int>((ways * set_aside_ + set_index % 16) / 16);
  if (std::popcount(set.evict_last) > most) set.evict_last &= ~(1U << set.oldest_among(set.evict_last));
}

L2Sets::Line L2Sets::mark_dirty(uint32_t set_index, Line& line, Sectors sectors) {
  Set& set = sets_[set_index];
  Line* const lines = lines_[set_index].data();
  line.dirty |= sectors;
  set.dirty |= 1U << static_cast<uint32_t>(&line - lines);
  if (std::popcount(set.dirty) <= static_cast<int>(ways / 2)) return {};
  const uint32_t way = set.oldest_among(set.dirty);
  set.dirty &= ~(1U << way);
  const Line written = lines[way];
  lines[way].sectors |= written.partial;
  lines[way].dirty = lines[way].partial = 0;
  return written;
}

void L2Sets::host_prefetch_line(Place place) const {
  const Set& set = sets_[place.set];
  const uint32_t found = set.ways_with_hash(place.tag);
  uint32_t way = first_way(found | (found == 0 ? set.oldest() : 0));
  const uint32_t candidates = set.evict_first & ~set.dirty;
  if (candidates != 0 && set.empty == 0 && found == 0) way = set.oldest_among(candidates);
  const Line& line = lines_[place.set][way];
  host_prefetch(&line.tag);
  host_prefetch(&line.partial);
}

// Empty ways have never been used, so they are the oldest.
inline uint32_t L2Sets::victim(Set& set, const Line* lines, Cycle now) {
  uint32_t candidates = set.empty > 0 ? 0 : set.evict_first & ~set.dirty;
  set.empty -= set.empty > 0 ? 1 : 0;
  while (candidates != 0) {
    const uint32_t way = set.oldest_among(candidates);
    if (lines[way].wait(now) == 0) return way;
    candidates &= ~(1U << way);
  }
  return set.oldest_among(~set.evict_last & ((1U << ways) - 1));
}

}  // namespace cacheprobe::model
