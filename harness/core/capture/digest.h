#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace cacheprobe::inline core {

// One to one, and 0 stays 0.
constexpr std::uint64_t scrambled_word(std::uint64_t x) {
  x = (x ^ x >> 32U) * 0xbf58476d1ce4e5b9U;
  return x ^ x >> 29U;
}

// Tells contents apart, and is not for security. The digests of pieces that start at multiples of 8 add up to that of
// the whole, and zeros add nothing, so memory can be digested on all cores and a file's holes passed over.
[[nodiscard]] inline std::uint64_t memory_digest(std::string_view piece, std::uint64_t offset = 0) {
  // A word is multiplied by an odd number that its place gives, so any change of one word changes the sum.
  const auto share_of = [&](std::size_t at, std::size_t bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, piece.data() + at, bytes);
    return scrambled_word(scrambled_word(word) * (scrambled_word(offset + at + 1) | 1U));
  };
  const std::size_t whole = piece.size() / 8 * 8;
  std::uint64_t sum = whole < piece.size() ? share_of(whole, piece.size() - whole) : 0;
  for (std::size_t at = 0; at < whole; at += 8) sum += share_of(at, 8);
  return sum;
}

}  // namespace cacheprobe::inline core
