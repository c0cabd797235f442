#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "experiment/streams/point.h"
#include "ptx/extended.h"

namespace cacheprobe::experiment {

// How a launch shares out a pass. Access k belongs to thread k mod `threads`, in step k / `threads`.
struct Schedule {
  std::uint64_t block_threads = 0;
  std::uint64_t threads = 0;   // Those that share a walk: the grid's, or one block's with scope = "block".
  std::uint64_t accesses = 0;  // In a pass: those of the longest stream.
  std::uint64_t copies = 0;    // How many such groups of threads the grid has.

  // The steps that the busiest thread makes in a pass.
  [[nodiscard]] std::uint64_t steps() const { return (accesses + threads - 1) / threads; }

  auto operator<=>(const Schedule&) const = default;  // NOLINT(modernize-use-nullptr): it sees one in the default.
};

[[nodiscard]] Schedule make_schedule(const Phase& phase);

// The schedule as one of its streams sees it: without the steps that it sits out, and with the blocks that share its
// accesses as copies. The stream makes exactly these accesses.
[[nodiscard]] Schedule schedule_of(const Phase& phase, const Stream& stream);

// How many of its phase's accesses, from the first on, it takes for the stream to make all of its own once.
[[nodiscard]] std::uint64_t length_in_phase(const Stream& stream, const Schedule& of_phase);

// Steps that the kernel makes between two branches: in_flight, unless every load waits for the one before.
[[nodiscard]] std::uint64_t steps_per_round(const Phase& phase);

// Shared memory of a block, which has a place for each copy of a round. A bulk copy has its mbarriers after those.
[[nodiscard]] std::uint64_t shared_bytes_of_a_step(const Stream& stream, const Launch& launch);
[[nodiscard]] std::uint64_t barrier_bytes(const Operation& does);
[[nodiscard]] std::uint64_t shared_bytes(const Phase& phase);
[[nodiscard]] std::uint64_t shared_bytes(const Point& point);  // The most of any phase.

// The largest element that a tiled stream works out before it wraps round its size.
[[nodiscard]] double tiled_reach(const Addresses& addresses, const Schedule& schedule);

[[nodiscard]] ptx::Divisor make_divisor(std::uint64_t value);

// One stream under one schedule: the arguments of its pattern, and the host's way to evaluate it.
class Walk {
 public:
  Walk(const Addresses& addresses, const Schedule& schedule);

  [[nodiscard]] const ptx::Layout& layout() const { return layout_; }

  // It has the fields that a pattern needs, and no others.
  [[nodiscard]] const ptx::Extension& extension() const { return extension_; }

  // Whether the stream wraps twice: at its own count of accesses, and round a buffer that is shorter still.
  [[nodiscard]] bool folds() const { return folds_; }

  // Whether a chase ends a pass away from where it began.
  [[nodiscard]] bool restarts() const;

  // The number of an access after wrapping, which the pattern turns into an element.
  [[nodiscard]] std::uint64_t position(std::uint64_t access) const;

  // Bytes from the start of the buffer.
  [[nodiscard]] std::uint64_t offset_at(std::uint64_t position) const {
    if (is_extended_) return offset_ + ptx::byte_offset<ptx::u64>(layout_, extended_element(position));
    const ptx::u64 element = indices_ ? indices_->entries[static_cast<std::size_t>(position)]
                                      : ptx::element_at<ptx::u64>(layout_, pattern_, position);
    return offset_ + ptx::byte_offset(layout_, element);
  }

  // Whether ptx::element_at() does not know its pattern.
  [[nodiscard]] bool is_extended() const { return is_extended_; }

  // The offsets of 32 accesses from `first` on. The exact counts and the model take billions, so this must be fast.
  using WarpOffsets = std::array<std::uint64_t, ptx::warp_size>;
  [[nodiscard]] WarpOffsets warp_offsets(std::uint64_t first) const;

 private:
  [[nodiscard]] WarpOffsets warp_positions(std::uint64_t first) const;
  [[nodiscard]] std::uint64_t extended_element(std::uint64_t position) const;
  void gathered_offsets(WarpOffsets& positions) const;

  Pattern pattern_;
  std::uint64_t offset_;
  Schedule schedule_;
  std::shared_ptr<const IndexTable> indices_;
  ptx::Layout layout_{};
  ptx::Extension extension_{};
  bool is_extended_ = false;
  bool folds_ = false;
  std::vector<std::uint64_t> zipf_ends_;  // For each way that a zipf draw's tosses fall, where they leave its rank.
};

// How many distinct pieces of `bytes` bytes a pass of the stream touches. It ignores the offset where the pattern is
// regular. For a part of a shuffle, or a zipf stream too long to go through, it is the expected number. For any other
// stream that long it is an upper bound.
[[nodiscard]] double pieces_touched(const Addresses& at, const Schedule& schedule, std::uint64_t bytes);

}  // namespace cacheprobe::experiment
