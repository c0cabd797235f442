// The two costly patterns of ptx/, for a whole warp at a time, in loops that the host's compiler can vectorise. A test
// holds them to the same addresses.
#include "experiment/streams/walk.h"
#include "model/host.h"

namespace cacheprobe::experiment {
namespace {

using ptx::u32;
using ptx::u64;
using ptx::warp_size;

using WarpWords = std::array<u32, warp_size>;

// This and the next two replace each position by its element. This one returns false unless the records have one
// element, and all the positions lie in the window of the first.
bool shuffle_in_one_window(const ptx::Layout& layout, Walk::WarpOffsets& positions) {
  const ptx::Records& records = layout.records;
  const u64 window = ptx::quotient(u64{positions[0]}, records.window);
  const u64 window_start = window * records.window.value;
  const ptx::Shuffle& shuffle = window < records.whole_windows ? records.whole : records.last;
  if (records.record.value != 1 || shuffle.count >= UINT32_MAX) return false;

  const u64 last_slot = shuffle.count - 1;
  u64 outside = 0;  // Its top bit is set by a position before the window, or after it.
  for (const u64 position : positions) outside |= (position - window_start) | (window_start + last_slot - position);
  if (outside >> 63U != 0) return false;

  const u32 key = static_cast<u32>(window) * 0x9e3779b1U + static_cast<u32>(layout.key);
  const auto count = static_cast<u32>(shuffle.count);
  const auto mask = static_cast<u32>(shuffle.mask);
  const auto shift = static_cast<u32>(shuffle.shift);
  WarpWords slots;
  for (u32 lane = 0; lane < warp_size; ++lane) slots[lane] = static_cast<u32>(positions[lane] - window_start);
  for (u32& slot : slots) slot = ptx::shuffled(slot, count, mask, shift, key);
  for (u32 lane = 0; lane < warp_size; ++lane) positions[lane] = window_start + slots[lane];
  return true;
}

void random_elements(const ptx::Layout& layout, Walk::WarpOffsets& positions) {
  if (shuffle_in_one_window(layout, positions)) return;
  const ptx::Records& records = layout.records;
  const u64 shuffled_elements =
      (records.whole_windows * records.window.value + records.last.count) * records.record.value;
  const bool narrow = std::max(layout.cycle.value, shuffled_elements) < u64{1} << 31U;  // Then it is much cheaper.
  if (narrow) {
    for (std::uint64_t& position : positions) position = ptx::random_element(layout, static_cast<u32>(position));
  } else {
    for (std::uint64_t& position : positions) position = ptx::random_element<u64>(layout, position);
  }
}

// Only the draws are worked out for each lane. What their tosses do to the rank is looked up in `ends`.
void zipf_elements(const ptx::Layout& layout, const std::uint64_t* ends, Walk::WarpOffsets& positions) {
  using ptx::Zipf;
  const Zipf& zipf = layout.zipf;
  const auto key = static_cast<u32>(layout.key);
  WarpWords draws;
  WarpWords heads;
  WarpWords tosses;
  for (u32 lane = 0; lane < warp_size; ++lane) draws[lane] = ptx::next_draw(ptx::data_word(positions[lane], key));
  for (u32 lane = 0; lane < warp_size; ++lane) {
    u32 draw = draws[lane];
    u32 head = 0;
    u32 tossed = 0;
#pragma GCC unroll 4
    for (const u32 threshold : zipf.beyond) head += draw > threshold ? 1 : 0;
#pragma GCC unroll 10
    for (const u32 chance : zipf.chance) {
      draw = ptx::next_draw(draw);
      tossed = 2 * tossed + (draw < chance ? 1 : 0);
    }
    draws[lane] = ptx::next_draw(draw);
    heads[lane] = head;
    tosses[lane] = tossed;
  }
  for (u32 lane = 0; lane < warp_size; ++lane) positions[lane] = ends[tosses[lane]];
  const u32 last_factor = zipf.factor[Zipf::digits - 1];
  for (u32 lane = 0; lane < warp_size; ++lane) {
    const u64 end = positions[lane];
    const u64 rank = end - ptx::shrunk(end - ptx::shrunk(end, last_factor), draws[lane]) - 1;
    const u64 tail = (rank - (u64{1} << (Zipf::fraction_bits - 1))) >> Zipf::fraction_bits;
    // The choice is made through a mask, since a branch would often be mispredicted.
    const u64 is_head = u64{0} - (heads[lane] < Zipf::exact_ranks ? 1 : 0);
    positions[lane] = (heads[lane] & is_head) | (tail & ~is_head);
  }
}

// Replaces each position by its offset. `zipf_ends` is empty for a shuffle.
CACHEPROBE_HOT void costly_offsets(const ptx::Layout& layout, const std::vector<std::uint64_t>& zipf_ends, u64 offset,
                                   Walk::WarpOffsets& positions) {
  if (zipf_ends.empty()) {
    random_elements(layout, positions);
  } else {
    zipf_elements(layout, zipf_ends.data(), positions);
  }
  const u64 stride = layout.stride;
  for (std::uint64_t& element : positions) element = offset + element * stride;
}

}  // namespace

Walk::WarpOffsets Walk::warp_positions(std::uint64_t first) const {
  const std::uint64_t start = position(first);
  const bool in_turn = pattern_ != Pattern::chase || schedule_.threads == 1;
  WarpOffsets positions;
  if (in_turn && position(first + warp_size - 1) == start + warp_size - 1) {
    for (u32 lane = 0; lane < warp_size; ++lane) positions[lane] = start + lane;
  } else {
    for (u32 lane = 0; lane < warp_size; ++lane) positions[lane] = position(first + lane);
  }
  return positions;
}

// Within a record, or within a row of a tile, each lane is one stride beyond the lane before.
void Walk::gathered_offsets(WarpOffsets& positions) const {
  const bool is_matrix = pattern_ == matrix_pattern;
  const ptx::Matrix& matrix = extension_.matrix;
  u64 expected = 0;
  u64 left = 0;
  u64 offset = 0;
  for (std::uint64_t& position : positions) {
    if (left == 0 || position != expected) {
      offset = offset_at(position);
      left = extension_.record.value - ptx::modulo(u64{position}, extension_.record);
    }
    if (is_matrix && left == 1) {
      const u64 thread = ptx::modulo(u64{position}, matrix.block_threads);
      const u64 in_block = ptx::quotient(u64{position}, matrix.scope_threads) * matrix.block_threads.value + thread;
      left = std::min(matrix.tile_width.value - ptx::modulo(in_block, matrix.tile_width),
                      matrix.block_threads.value - thread);
    }
    expected = position + 1;
    position = offset;
    offset += layout_.stride;
    --left;
  }
}

Walk::WarpOffsets Walk::warp_offsets(std::uint64_t first) const {
  WarpOffsets offsets = warp_positions(first);
  if (is_extended_ && pattern_ != Pattern::linear) {
    gathered_offsets(offsets);
  } else if (pattern_ == Pattern::random || pattern_ == Pattern::chase || pattern_ == Pattern::zipf) {
    costly_offsets(layout_, zipf_ends_, offset_, offsets);
  } else {
    for (std::uint64_t& offset : offsets) offset = offset_at(offset);
  }
  return offsets;
}

}  // namespace cacheprobe::experiment
