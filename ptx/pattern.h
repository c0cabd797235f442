// Address patterns. The kernels, the planned counts and the checksum all compile this file, so they cannot disagree.
// `Index` is u32 where every count is below 2^31 and u64 otherwise; both give the same addresses.
#pragma once

#include "integers.h"
#include "zipf.h"

namespace cacheprobe::ptx {

enum class Pattern { linear, broadcast, random, chase, zipf, tiled, indices };

constexpr u32 warp_size = 32;

// A permutation of [0, count).
struct Shuffle {
  u64 count;
  u64 mask;   // The largest power of two within count, less one.
  u64 shift;  // Half the bits of the mask, at least 1.
};

struct Records {
  Divisor record;  // Elements in a record.
  Divisor window;  // Records in a window.
  u64 whole_windows;
  Shuffle whole;
  Shuffle last;  // The records after the last whole window.
};

// The strides are in elements, which here are as wide as the type.
struct Tiles {
  Divisor scope_threads;
  Divisor block_threads;
  Divisor elements;
  u64 thread_stride;
  u64 block_stride;
  u64 step_stride;
};

// Everything that decides a stream's addresses, from Walk. A position is an access number after wrapping.
struct Layout {
  u64 stride;
  Divisor period;  // Access k has position k mod period...
  Divisor cycle;   // ...taken mod cycle again where the stream folds.
  u64 advance;     // From one step of a thread to its next. In a chase, from one thread's start to the next's.
  u64 key;         // From the seed.
  union {
    Records records;  // For random and chase.
    Zipf zipf;
    Tiles tiles;
    u64 table_address;  // Of the indices, on the device.
  };
};

// Permutes the power-of-two range that starts at `first` and leaves other values alone.
template <class Index>
CP_SHARED Index scramble(Index x, Index first, Index mask, u32 shift, u64 multiplier, u32 key) {
  const Index inside = x - first;
  Index mixed = (inside * static_cast<Index>(multiplier) + key) & mask;
  mixed = (mixed ^ mixed >> shift) * static_cast<Index>(0x2545f4914f6cdd1dU) & mask;
  mixed ^= mixed >> shift;
  return inside <= mask ? first + mixed : x;
}

// Two overlapping power-of-two ranges cover any count, and dealing odd from even carries values between them.
// Unlike cycle walking this has no loop, so a warp never diverges on its way to a load.
template <class Index>
CP_SHARED Index shuffled(Index x, Index count, Index mask, u32 shift, u32 key) {
  const Index upper = count - mask - 1;
  x = scramble<Index>(x, 0, mask, shift, 0x9e3779b97f4a7c15U, key);
  x = scramble<Index>(x, upper, mask, shift, 0xbf58476d1ce4e5b9U, key >> 7U);
  x = (x >> 1U) + (x & 1U) * ((count + 1) >> 1U);
  x = scramble<Index>(x, 0, mask, shift, 0x94d049bb133111ebU, key >> 13U);
  return scramble<Index>(x, upper, mask, shift, 0xd6e8feb86659fd93U, key >> 19U);
}

template <class Index>
CP_SHARED Index random_element(const Layout& layout, Index position) {
  const Records& records = layout.records;
  const Index record = quotient(position, records.record);
  const Index window = quotient(record, records.window);
  const Index slot = record - window * static_cast<Index>(records.window.value);
  const bool whole = window < static_cast<Index>(records.whole_windows);
  const auto count = static_cast<Index>(whole ? records.whole.count : records.last.count);
  const auto mask = static_cast<Index>(whole ? records.whole.mask : records.last.mask);
  const auto shift = static_cast<u32>(whole ? records.whole.shift : records.last.shift);
  const u32 key = static_cast<u32>(window) * 0x9e3779b1U + static_cast<u32>(layout.key);
  // Elements that do not fill a last record stay where they are.
  const Index distance = slot < count ? static_cast<Index>(records.record.value) : 0;
  return position + (shuffled(slot, count, mask, shift, key) - slot) * distance;
}

template <class Index>
CP_SHARED Index tiled_element(const Tiles& tiles, Index position) {
  const Index step = quotient(position, tiles.scope_threads);
  const Index in_scope = position - step * static_cast<Index>(tiles.scope_threads.value);
  const Index block = quotient(in_scope, tiles.block_threads);
  const Index thread = in_scope - block * static_cast<Index>(tiles.block_threads.value);
  return modulo<Index>(thread * static_cast<Index>(tiles.thread_stride) +
                           block * static_cast<Index>(tiles.block_stride) +
                           step * static_cast<Index>(tiles.step_stride),
                       tiles.elements);
}

// The element that a position stands for. A chase's positions count round its ring. Indices are looked up instead.
template <class Index>
CP_SHARED Index element_at(const Layout& layout, Pattern pattern, Index position) {
  if (pattern == Pattern::linear) return position;
  if (pattern == Pattern::broadcast) return position / warp_size;
  if (pattern == Pattern::tiled) return tiled_element(layout.tiles, position);
  if (pattern == Pattern::zipf)
    return static_cast<Index>(zipf_rank(layout.zipf, position, static_cast<u32>(layout.key)));
  return random_element(layout, position);
}

template <class Index>
CP_SHARED u64 byte_offset(const Layout& layout, Index element) {
  return static_cast<u64>(element) * static_cast<Index>(layout.stride);
}

// Where on its ring a thread starts a chase.
template <class Index>
CP_SHARED Index chase_start(const Layout& layout, Index thread) {
  return modulo(thread * static_cast<Index>(layout.advance), layout.period);
}

// One thread's place in a stream that is not a chase.
template <class Index>
class Cursor {
 public:
  CP_SHARED Cursor(const Layout& layout, Index access) : position_(modulo(access, layout.period)) {}

  [[nodiscard]] CP_SHARED Index position(const Layout& layout, bool folds) const {
    return folds ? modulo(position_, layout.cycle) : position_;
  }

  CP_SHARED void advance(const Layout& layout) {
    const Index next = position_ + static_cast<Index>(layout.advance);
    const Index wrapped = next - static_cast<Index>(layout.period.value);  // Huge unless next is past the end.
    position_ = wrapped < next ? wrapped : next;
  }

 private:
  Index position_;
};

}  // namespace cacheprobe::ptx
