#pragma once

#include <cstdint>

namespace cacheprobe::model {

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;  // The fractional part, in 64 bits.

// Maps a hash evenly onto [0, count), by its top bits. `count` must fit 32 bits.
[[nodiscard]] constexpr std::uint32_t scaled(std::uint64_t hash, std::uint64_t count) {
  return static_cast<std::uint32_t>((hash >> 32U) * count >> 32U);
}

[[nodiscard]] constexpr std::uint64_t mixed(std::uint64_t x) {
  x *= golden_ratio;
  return (x ^ (x >> 29U)) * 0xbf58476d1ce4e5b9U;
}

// Stands in for what the hardware leaves to chance. The standard distributions differ between libraries.
class Rng {
 public:
  explicit Rng(std::uint64_t seed) : state_(mixed(seed)) {}

  // Only the top bits of a draw are good, so pass it to scaled().
  [[nodiscard]] std::uint64_t draw() { return state_ = state_ * 6364136223846793005U + 1442695040888963407U; }
  [[nodiscard]] std::uint32_t below(std::uint64_t count) { return scaled(draw(), count); }
  [[nodiscard]] bool percent(std::uint64_t share) { return below(100) < share; }

 private:
  std::uint64_t state_;
};

}  // namespace cacheprobe::model
