#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/machine.h"
#include "model/treatment.h"

namespace cacheprobe::model {

// One SM's L1: four-way sets of tags, which draw their data lines from a pool that is smaller than they are.
class L1 {
 public:
  // The order of eviction. At most two lines of a set are `kept`.
  enum class Rank : std::uint8_t { free, first, unchanged, fresh, kept };

  struct Line {
    std::uint32_t tag = 0;
    std::uint32_t ready = 0;
    std::uint32_t used = 0;   // Orders the lines of one rank.
    std::uint16_t asked = 0;  // The cycle of its last miss.
    Sectors sectors = 0;      // Present or on their way.
    Rank rank = Rank::free;
  };

  L1(const Machine& machine, std::uint64_t seed);

  // Finds the line or makes room for it. The reference lasts until the next call.
  Line& touch(std::uint64_t line, L1Priority priority, Cycle now);

  [[nodiscard]] std::uint32_t set_of(std::uint64_t line) const;

  // Asks the host for the set early, so that its cache misses overlap.
  void expect(std::uint64_t line) const { __builtin_prefetch(&sets_[set_of(line)]); }

 private:
  static constexpr std::uint32_t ways = 4;
  struct alignas(64) Set : std::array<Line, ways> {};

  static Line* victim(Set& set, Cycle now);
  void free_data_lines(Cycle now);
  void keep(Set& set, Line& line);

  std::vector<Set> sets_;
  std::vector<std::uint16_t> rows_;  // In the order in which they give up lines.
  std::size_t next_row_ = 0;
  std::uint32_t free_lines_;
  std::uint32_t clock_ = 0;
};

}  // namespace cacheprobe::model
