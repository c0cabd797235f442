#pragma once

#include <cstdint>
#include <initializer_list>

namespace cacheprobe::model {

// What some requests caused. The counts are of 32-byte sectors, unless they say lines.
struct Tally {
  std::uint64_t l1_sectors = 0;
  std::uint64_t l1_hits = 0;
  std::uint64_t l2_sectors = 0;
  std::uint64_t l2_hits = 0;
  std::uint64_t dram_reads = 0;
  std::uint64_t dram_writes = 0;
  std::uint64_t unthinned_sectors = 0;  // Where lines are thinned: those asked for of any line, followed or not.
  std::uint64_t new_l1_lines = 0;
  std::uint64_t new_l2_lines = 0;

  Tally& operator+=(const Tally& other) {
    for (const auto count :
         {&Tally::l1_sectors, &Tally::l1_hits, &Tally::l2_sectors, &Tally::l2_hits, &Tally::dram_reads,
          &Tally::dram_writes, &Tally::unthinned_sectors, &Tally::new_l1_lines, &Tally::new_l2_lines})
      this->*count += other.*count;
    return *this;
  }
};

}  // namespace cacheprobe::model
