// Draws ranks from a Zipf distribution in integers alone, so that every host and every GPU draws the same.
#pragma once

#include "integers.h"

namespace cacheprobe::ptx {

// From make_zipf(). The first ranks have their exact shares. Beyond them the logarithm of a rank has an exponential
// distribution, and the binary digits of such a number are independent: each is one toss of a weighted coin.
struct Zipf {
  static constexpr int exact_ranks = 4;
  static constexpr int digits = 10;
  static constexpr u32 fraction_bits = 20;

  u64 end;                  // The last rank and a half, in fixed point.
  u32 beyond[exact_ranks];  // NOLINT(modernize-avoid-c-arrays): a draw above this is past that rank.
  u32 chance[digits];       // NOLINT(modernize-avoid-c-arrays): that the digit shrinks the rank...
  u32 factor[digits];       // NOLINT(modernize-avoid-c-arrays): ...by this much, in 2^-32.
};

CP_SHARED u32 next_draw(u32 x) {
  x = (x ^ x >> 16U) * 0x21f0aaadU + 0x9e3779b9U;
  return (x ^ x >> 15U) * 0x735a2d97U;
}

CP_SHARED u64 shrunk(u64 x, u32 factor) { return (x >> 32U) * factor + multiply_high(static_cast<u32>(x), factor); }

// From 0, the most frequent.
CP_SHARED u64 zipf_rank(const Zipf& zipf, u64 position, u32 key) {
  u32 draw = next_draw(data_word(position, key));
  u32 head = 0;
  for (const u32 threshold : zipf.beyond) head += draw > threshold ? 1 : 0;

  u64 x = zipf.end;
  for (int i = 0; i < Zipf::digits; ++i) {
    draw = next_draw(draw);
    x = draw < zipf.chance[i] ? shrunk(x, zipf.factor[i]) : x;
  }
  // What the digits leave open is so narrow that it is taken as flat.
  x -= shrunk(x - shrunk(x, zipf.factor[Zipf::digits - 1]), next_draw(draw)) + 1;
  return head < Zipf::exact_ranks ? head : (x - (u64{1} << (Zipf::fraction_bits - 1))) >> Zipf::fraction_bits;
}

}  // namespace cacheprobe::ptx
