#pragma once

#include <cstdint>
#include <vector>

#include "model/chance.h"
#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe::model {

using Cycle = std::uint64_t;

// One bit for each 32 bytes of a line.
using Sectors = std::uint8_t;

[[nodiscard]] constexpr std::uint32_t count_of(Sectors sectors) {
  constexpr std::uint64_t in_nibble = 0x4332322132212110U;  // std::popcount is a library call on plain x86-64.
  return static_cast<std::uint32_t>((in_nibble >> (sectors % 16U * 4U) & 7U) +
                                    (in_nibble >> (sectors / 16U * 4U) & 7U));
}

[[nodiscard]] constexpr Sectors without(Sectors sectors, Sectors others) {
  return static_cast<Sectors>(sectors & ~others);
}

// Every aligned group of `bytes` that holds one of the sectors.
[[nodiscard]] constexpr Sectors widened(Sectors sectors, std::uint64_t bytes) {
  unsigned wide = sectors;
  if (bytes >= 64) wide |= (wide & 0x55U) << 1U | (wide & 0xaaU) >> 1U;
  if (bytes >= 128) wide |= (wide & 0x33U) << 2U | (wide & 0xccU) >> 2U;
  if (bytes >= 256) wide |= (wide & 0x0fU) << 4U | (wide & 0xf0U) >> 4U;
  return static_cast<Sectors>(wide);
}

// The caches are most of the model's memory, so they keep 32 bits of a line's number and of a cycle. A tag is never 0.
[[nodiscard]] constexpr std::uint32_t tag_of(std::uint64_t line) {
  return static_cast<std::uint32_t>(line + (line >> 31U) * golden_ratio) | 1U << 31U;
}

// 0 if it has passed.
[[nodiscard]] constexpr Cycle cycles_until(std::uint32_t then, Cycle now) {
  const std::uint32_t left = then - static_cast<std::uint32_t>(now);
  return left < (1U << 22U) ? left : 0;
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
  std::uint32_t dram_bytes_per_cycle = 0;
  bool merges_across_sms = false;

  // SMs are numbered in the order in which they get their first block. A cluster shares a way to one partition.
  [[nodiscard]] std::uint32_t clusters() const;
  [[nodiscard]] std::uint32_t cluster_of(std::uint32_t sm) const;
  [[nodiscard]] std::uint32_t seat_of(std::uint32_t sm) const;  // Within its cluster; below 32.

  // The SM of each block that starts at once, out of a grid of `blocks`. A later one takes the first place to come
  // free.
  [[nodiscard]] std::vector<std::uint32_t> first_wave(std::uint64_t blocks) const;
};

// Throws Unavailable.
[[nodiscard]] Machine make_machine(const Point& point, const Target& target);

}  // namespace cacheprobe::model
