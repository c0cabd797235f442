#pragma once

#include <cstdint>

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
};

// Throws Unavailable.
[[nodiscard]] Machine make_machine(const Point& point, const Target& target);

}  // namespace cacheprobe::model
