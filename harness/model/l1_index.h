#pragma once

#include <array>
#include <cstdint>

#include "model/line.h"

namespace cacheprobe::model {

constexpr unsigned l1_index_bits = 9;

// Hopper's set index is linear over GF(2): each bit of the line number above the ninth flips these bits of the low
// nine. Found on an H200, by timing which five lines evict each other.
inline constexpr std::array<std::uint16_t, 15> l1_flips{0x071, 0x01b, 0x176, 0x149, 0x039, 0x1e1, 0x1dd, 0x0ee,
                                                        0x194, 0x08d, 0x1ac, 0x0f4, 0x12f, 0x082, 0x0f0};

// What each value of the two bytes above the ninth bit flips.
inline constexpr auto l1_flips_of_bytes = [] {
  std::array<std::array<std::uint16_t, 256>, 2> tables{};
  for (size_t bit = 0; bit < l1_flips.size(); ++bit) {
    for (size_t byte = 0; byte < 256; ++byte) {
      if ((byte >> bit % 8 & 1U) != 0) tables[bit / 8][byte] ^= l1_flips[bit];
    }
  }
  return tables;
}();

// The part of the index that was measured.
[[nodiscard]] constexpr uint32_t measured_l1_index(uint64_t line) {
  const uint64_t upper = line >> l1_index_bits;
  return static_cast<uint32_t>(line) ^ l1_flips_of_bytes[0][upper & 0xffU] ^ l1_flips_of_bytes[1][upper >> 8U & 0xffU];
}

// A line's set in L1 is this, modulo the number of sets. What the higher bits flip is not known, so they are hashed.
[[nodiscard]] constexpr uint32_t l1_index(uint64_t line) {
  const uint64_t beyond = line >> l1_index_bits >> l1_flips.size();
  return measured_l1_index(line) ^ scaled(beyond * golden_ratio, 1U << l1_index_bits);
}

}  // namespace cacheprobe::model
