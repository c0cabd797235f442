#pragma once

#include <cstdint>

namespace cacheprobe::model {

// What some of a stream's accesses caused. In 32-byte sectors, unless it says lines.
struct Tally {
  std::uint64_t l1_sectors = 0;
  std::uint64_t l1_hits = 0;
  std::uint64_t l2_sectors = 0;
  std::uint64_t l2_hits = 0;
  std::uint64_t dram_reads = 0;
  std::uint64_t dram_writes = 0;
  std::uint64_t new_l1_lines = 0;
  std::uint64_t new_l2_lines = 0;
};

}  // namespace cacheprobe::model
