#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/machine.h"

namespace cacheprobe::model {

// The tags of one partition of L2. It evicts the least recently used line, but evict-first lines before all others.
class L2Partition {
 public:
  static constexpr std::uint32_t ways = 24;

  struct Line {
    std::uint32_t ready = 0;
    Sectors sectors = 0;  // Present or on their way.
    Sectors dirty = 0;
    Sectors partial = 0;  // Dirty, with bytes that have to be read before they can be written back.

    [[nodiscard]] Cycle wait(Cycle now) const { return cycles_until(ready, now); }
  };

  struct Place {
    std::uint32_t set = 0;
    std::uint32_t tag = 0;
  };

  // The newest `occupied` ways of each set hold other data, in which every second line has `dirty` sectors.
  L2Partition(std::uint32_t lines, std::uint32_t occupied, Sectors dirty);

  [[nodiscard]] std::uint32_t sets() const { return static_cast<std::uint32_t>(sets_.size()); }

  // Finds the line or makes room for it, in which case `evicted` is what was there.
  Line& touch(Place place, bool evict_first, Cycle now, Line& evicted);

  // Asks the host for the set early, so that its cache misses overlap.
  void expect(Place place) const {
    const Set& set = sets_[place.set];
    __builtin_prefetch(&set.tags.front());
    __builtin_prefetch(&set.tags.back());
    for (std::size_t way = 0; way < ways; way += 8) __builtin_prefetch(&set.lines[way]);
  }

 private:
  struct alignas(64) Set {
    std::array<std::uint32_t, ways> tags{};
    std::array<std::uint8_t, ways> order{};  // Ways, oldest first.
    std::uint32_t evict_first = 0;           // One bit for each way.
    std::uint32_t empty = 0;
    std::array<Line, ways> lines{};
  };

  static std::uint32_t victim_age(Set& set, Cycle now);

  std::vector<Set> sets_;
};

}  // namespace cacheprobe::model
