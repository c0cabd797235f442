// The two costly patterns of ptx/, for a whole warp at a time, in loops that the host's compiler can vectorise. A test
// holds them to the same addresses.
#include "experiment/streams/walk.h"

#if defined(__x86_64__) && !defined(__clang__)
#define CACHEPROBE_VECTORISED [[gnu::flatten, gnu::target_clones("avx2", "default")]]
#else
#define CACHEPROBE_VECTORISED [[gnu::flatten]]
#endif

namespace cacheprobe::experiment {
namespace {

using ptx::u32;
using ptx::u64;
using ptx::warp_size;

CACHEPROBE_VECTORISED void shuffle_lanes(const ptx::Shuffle& shuffle, u32 first_slot, u32 key,
                                         Walk::WarpOffsets& elements) {
  const auto count = static_cast<u32>(shuffle.count);
  const auto mask = static_cast<u32>(shuffle.mask);
  const auto shift = static_cast<u32>(shuffle.shift);
  for (u32 lane = 0; lane < warp_size; ++lane)
    elements[lane] = ptx::shuffled(first_slot + lane, count, mask, shift, key);
}

// It takes records of one element, and returns false unless all the positions lie in one window.
bool random_elements(const ptx::Layout& layout, u64 start, Walk::WarpOffsets& elements) {
  const ptx::Records& records = layout.records;
  const u64 window = ptx::quotient(start, records.window);
  const u64 window_start = window * records.window.value;
  const ptx::Shuffle& shuffle = window < records.whole_windows ? records.whole : records.last;
  if (records.record.value != 1 || shuffle.count >= UINT32_MAX || start + warp_size > window_start + shuffle.count)
    return false;
  const u32 key = static_cast<u32>(window) * 0x9e3779b1U + static_cast<u32>(layout.key);
  shuffle_lanes(shuffle, static_cast<u32>(start - window_start), key, elements);
  for (std::uint64_t& element : elements) element += window_start;
  return true;
}

// Each toss is applied through a mask, since a branch on it would be mispredicted half of the time.
CACHEPROBE_VECTORISED void zipf_elements(const ptx::Zipf& zipf, u64 start, u32 key, Walk::WarpOffsets& elements) {
  using ptx::Zipf;
  std::array<u32, warp_size> draws{};
  std::array<u32, warp_size> heads{};
  std::array<u64, warp_size> ranks{};
  for (u32 lane = 0; lane < warp_size; ++lane) draws[lane] = ptx::next_draw(ptx::data_word(start + lane, key));
  for (const u32 threshold : zipf.beyond) {
    for (u32 lane = 0; lane < warp_size; ++lane) heads[lane] += draws[lane] > threshold ? 1 : 0;
  }
  ranks.fill(zipf.end);
  for (int digit = 0; digit < Zipf::digits; ++digit) {
    const u32 chance = zipf.chance[digit];
    const u32 factor = zipf.factor[digit];
    for (u32 lane = 0; lane < warp_size; ++lane) {
      draws[lane] = ptx::next_draw(draws[lane]);
      const u64 shrinks = u64{0} - (draws[lane] < chance ? 1 : 0);
      ranks[lane] ^= (ranks[lane] ^ ptx::shrunk(ranks[lane], factor)) & shrinks;
    }
  }
  const u32 last_factor = zipf.factor[Zipf::digits - 1];
  for (u32 lane = 0; lane < warp_size; ++lane) {
    u64 x = ranks[lane];
    x -= ptx::shrunk(x - ptx::shrunk(x, last_factor), ptx::next_draw(draws[lane])) + 1;
    const u64 tail = (x - (u64{1} << (Zipf::fraction_bits - 1))) >> Zipf::fraction_bits;
    elements[lane] = heads[lane] < Zipf::exact_ranks ? heads[lane] : tail;
  }
}

}  // namespace

Walk::WarpOffsets Walk::warp_offsets(std::uint64_t first) const {
  const std::uint64_t start = position(first);
  const bool is_run = pattern_ != Pattern::chase && position(first + warp_size - 1) == start + warp_size - 1;
  WarpOffsets offsets{};
  if (is_run && pattern_ == Pattern::zipf) {
    zipf_elements(layout_.zipf, start, static_cast<u32>(layout_.key), offsets);
  } else if (!is_run || pattern_ != Pattern::random || !random_elements(layout_, start, offsets)) {
    for (u32 lane = 0; lane < warp_size; ++lane)
      offsets[lane] = offset_at(is_run ? start + lane : position(first + lane));
    return offsets;
  }
  for (std::uint64_t& offset : offsets) offset = offset_ + offset * layout_.stride;
  return offsets;
}

}  // namespace cacheprobe::experiment
