#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/support/sizes.h"
#include "core/target/target.h"
#include "experiment/streams/point.h"
#include "model/rng.h"

namespace cacheprobe::model {

using Cycle = std::uint64_t;

// One bit for each 32 bytes of a line.
using Sectors = std::uint8_t;

// std::popcount is a library call on plain x86-64.
inline constexpr auto sector_counts = [] {
  std::array<std::uint8_t, 256> counts{};
  for (unsigned sectors = 0; sectors < counts.size(); ++sectors) {
    counts[sectors] = static_cast<std::uint8_t>(std::popcount(sectors));
  }
  return counts;
}();

[[nodiscard]] constexpr std::uint32_t count_of(Sectors sectors) { return sector_counts[sectors]; }

[[nodiscard]] constexpr Sectors without(Sectors sectors, Sectors others) {
  return static_cast<Sectors>(sectors & ~others);
}

// By bytes / 64, and then by sectors.
inline constexpr auto widenings = [] {
  std::array<std::array<Sectors, 256>, 5> table{};
  for (unsigned row = 0; row < table.size(); ++row) {
    for (unsigned sectors = 0; sectors < 256; ++sectors) {
      unsigned wide = sectors;
      if (row >= 1) wide |= (wide & 0x55U) << 1U | (wide & 0xaaU) >> 1U;
      if (row >= 2) wide |= (wide & 0x33U) << 2U | (wide & 0xccU) >> 2U;
      if (row >= 4) wide |= (wide & 0x0fU) << 4U | (wide & 0xf0U) >> 4U;
      table[row][sectors] = static_cast<Sectors>(wide);
    }
  }
  return table;
}();

// Every aligned group of `bytes`, at most 256, that holds one of the sectors.
[[nodiscard]] constexpr Sectors widened(Sectors sectors, std::uint32_t bytes) { return widenings[bytes / 64][sectors]; }

// The caches are most of the model's memory, so they keep 32 bits of a line's number and of a cycle. A tag is never 0.
[[nodiscard]] constexpr std::uint32_t tag_of(std::uint64_t line) {
  return static_cast<std::uint32_t>(line + (line >> 31U) * golden_ratio) | 1U << 31U;
}

// For one time or a vector of them.
template <class Times>
[[nodiscard]] constexpr auto is_ahead(Times then, Cycle now) {
  return then - static_cast<std::uint32_t>(now) - 1 < (1U << 22U) - 1;
}

// 0 if it has passed.
[[nodiscard]] constexpr Cycle cycles_until(std::uint32_t then, Cycle now) {
  return is_ahead(then, now) ? then - static_cast<std::uint32_t>(now) : 0;
}

// A target as one launch finds it.
struct Machine {
  std::uint32_t sms = 0;
  std::uint32_t resident_blocks = 0;  // On one SM.
  std::uint32_t line_bytes = 0;
  std::uint32_t fill_bytes = 0;  // The least that L1 asks of L2.
  std::uint32_t dram_fetch_bytes = 0;
  std::uint32_t l1_tags = 0;
  std::uint32_t l1_lines = 0;  // Fewer than the tags: shared memory takes data lines, but no tags.
  std::uint32_t l2_lines = 0;  // In one partition.
  std::uint32_t l2_partitions = 0;
  std::uint32_t l2_set_aside = 0;  // The sixteenths of L2 that evict-last lines may hold.
  std::uint32_t dram_bytes_per_cycle = 0;
  bool merges_across_sms = false;
  bool host_memory_is_dram = false;  // As on a Tegra, which has one memory for both processors.

  // SMs are numbered in the order in which they get their first block. A cluster shares a way to one partition.
  [[nodiscard]] std::uint32_t clusters() const;
  [[nodiscard]] std::uint32_t cluster_of(std::uint32_t sm) const;
  [[nodiscard]] std::uint32_t seat_of(std::uint32_t sm) const;  // Within its cluster; below 32.

  // The SM of each block that starts at once, out of a grid of `blocks`. A later one takes the first place to come
  // free.
  [[nodiscard]] std::vector<std::uint32_t> first_wave(std::uint64_t blocks) const;
};

// Throws Unavailable.
[[nodiscard]] Machine make_machine(const experiment::Point& point, const Target& target);

}  // namespace cacheprobe::model
