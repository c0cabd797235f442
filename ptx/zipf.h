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

// Even a loop of one trip changes the machine code of the kernels, so one lane gets none.
template <u32 Count, class Action>
CP_SHARED void for_each_lane(const Action& action) {
  if constexpr (Count == 1) {
    action(0);
  } else {
    for (u32 i = 0; i < Count; ++i) action(i);
  }
}

// The ranks at `Count` positions from `first` on, where rank 0 is the most frequent. A thread asks for one. The host
// asks for a warp's, and the loops over its lanes are innermost so that they vectorise.
// NOLINTBEGIN(modernize-avoid-c-arrays)
template <u32 Count>
CP_SHARED void zipf_ranks(const Zipf& zipf, u64 first, u32 key, u64 (&ranks)[Count]) {
  u32 draws[Count];
  u32 heads[Count] = {};
  for_each_lane<Count>([&](u32 i) { draws[i] = next_draw(data_word(first + i, key)); });
  for (const u32 threshold : zipf.beyond)
    for_each_lane<Count>([&](u32 i) { heads[i] += draws[i] > threshold ? 1 : 0; });
  for_each_lane<Count>([&](u32 i) { ranks[i] = zipf.end; });
  for (int digit = 0; digit < Zipf::digits; ++digit) {
    for_each_lane<Count>([&](u32 i) {
      draws[i] = next_draw(draws[i]);
      const bool shrinks = draws[i] < zipf.chance[digit];
      if constexpr (Count == 1) {
        ranks[i] = shrinks ? shrunk(ranks[i], zipf.factor[digit]) : ranks[i];
      } else {  // A mask vectorises, where a branch would be mispredicted half of the time.
        ranks[i] ^= (ranks[i] ^ shrunk(ranks[i], zipf.factor[digit])) & (u64{0} - (shrinks ? 1 : 0));
      }
    });
  }
  for_each_lane<Count>([&](u32 i) {
    u64 x = ranks[i];
    // What the digits leave open is so narrow that it is taken as flat.
    x -= shrunk(x - shrunk(x, zipf.factor[Zipf::digits - 1]), next_draw(draws[i])) + 1;
    const u32 head = heads[i];
    ranks[i] = head < Zipf::exact_ranks ? head : (x - (u64{1} << (Zipf::fraction_bits - 1))) >> Zipf::fraction_bits;
  });
}

CP_SHARED u64 zipf_rank(const Zipf& zipf, u64 position, u32 key) {
  u64 rank[1];
  zipf_ranks(zipf, position, key, rank);
  return rank[0];
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace cacheprobe::ptx
