#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>

#include "model/cache_behaviour.h"
#include "model/host.h"
#include "model/line.h"

namespace cacheprobe::model {

// The tags of L2. A set evicts the least recently used line, but clean evict-first lines before all others,
// and never an evict-last one.
class L2Sets {
 public:
  static constexpr uint32_t ways = 24;

  struct Line {
    uint32_t tag = 0;
    uint32_t ready = 0;
    Sectors sectors = 0;  // Present or on their way.
    Sectors dirty = 0;
    Sectors partial = 0;  // Dirty, but not present: the rest of their bytes is still in DRAM.

    [[nodiscard]] Cycle wait(Cycle now) const { return cycles_until(ready, now); }
  };

  // The newest `occupied` ways of each set hold other data, in which every second line has `dirty` sectors. Evict-last
  // lines may fill `set_aside` sixteenths of a set, which must be less than all; beyond that the oldest becomes normal.
  L2Sets(uint32_t sets, uint32_t occupied, Sectors dirty, uint32_t set_aside,
         std::pmr::memory_resource* memory = std::pmr::get_default_resource());

  // Finds the line or makes room for it, in which case `evicted` is what was there.
  Line& touch(Place place, L2Priority priority, Cycle now, Line& evicted);

  [[nodiscard]] bool holds(Place place) const { return ways_with(place) != 0; }

  // Marks sectors of a line of that set as written. Half a set can be dirty, and beyond that the oldest dirty line is
  // written back and stays. Returns that line as it was, or else a clean one.
  Line mark_dirty(uint32_t set_index, Line& line, Sectors sectors);

  // These ask the host early for what touch() will read. The second reads what the first asked for.
  void host_prefetch_set(Place place) const { host_prefetch(&sets_[place.set]); }
  void host_prefetch_line(Place place) const;

 private:
  // What it takes to choose a way, in one line of the host's cache.
  struct alignas(64) Set {
    // A way's key is its place in the order of use and, in the low bits, a hash of its tag. The oldest is the least.
    std::array<Shorts, 3> keys{};
    uint32_t evict_first = 0;  // One bit for each way, like the next two.
    uint32_t evict_last = 0;
    uint32_t dirty = 0;
    uint32_t empty = 0;  // How many ways have never been used.

    [[nodiscard]] std::int16_t key(uint32_t way) const;

    // Both return one bit for each way.
    [[nodiscard]] uint32_t ways_with_hash(uint32_t tag) const;
    [[nodiscard]] uint32_t oldest() const;

    [[nodiscard]] uint32_t oldest_among(uint32_t candidates) const;
    void make_newest(uint32_t way, uint32_t tag);
  };

  [[nodiscard]] uint32_t ways_with(Place place) const;  // Its lowest bit is the way that holds the line.
  static uint32_t victim(Set& set, const Line* lines, Cycle now);
  void protect(uint32_t set_index, uint32_t way);

  uint32_t set_aside_;
  std::pmr::vector<Set> sets_;
  std::pmr::vector<std::array<Line, ways>> lines_;
};

}  // namespace cacheprobe::model
