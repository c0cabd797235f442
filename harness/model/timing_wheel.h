#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "model/host.h"
#include "model/line.h"

namespace cacheprobe::model {

// Which warp wakes next. A wheel with a slot for each cycle, since a heap of 8,000 warps costs more than their loads.
class TimingWheel {
 public:
  static constexpr uint32_t none = ~uint32_t{0};
  static constexpr Cycle never = ~Cycle{0};

  // It lets a warp be added later, with the same outcome as if it had been added when the timestamp was taken.
  struct Timestamp {
    Cycle cycle = 0;
    uint32_t sequence = 0;
  };

  explicit TimingWheel(size_t warps) : entries_(warps) {}

  [[nodiscard]] bool empty() const { return waiting_ == 0; }
  [[nodiscard]] Cycle now() const { return now_; }
  [[nodiscard]] Timestamp timestamp() { return {.cycle = now_, .sequence = ++last_sequence_}; }

  // A warp is in the wheel once at most. Of those that wake together, the one with the latest timestamp goes first.
  void add(uint32_t warp, Cycle wake) { add(warp, std::max(wake, now_), timestamp()); }

  // Nothing may have been taken yet at `wake` or later, and the timestamp must be less than a turn of the wheel old.
  void add(uint32_t warp, Cycle wake, Timestamp stamp) {
    const auto slot = static_cast<size_t>(std::min(wake, stamp.cycle + slots - 1) % slots);
    uint32_t* link = &heads_[slot];
    // Timestamps mostly come in order, and this spares those warps a walk along the slot's list.
    if (static_cast<std::int32_t>(latest_ - stamp.sequence) < 0) {
      latest_ = stamp.sequence;
    } else {
      while (*link != none && static_cast<std::int32_t>(entries_[*link].sequence - stamp.sequence) > 0)
        link = &entries_[*link].next;
    }
    entries_[warp] = {.wake = wake, .next = *link, .sequence = stamp.sequence};
    *link = warp;
    occupied_[slot / 64] |= uint64_t{1} << (slot % 64);
    ++waiting_;
  }

  // Moves time on to the next warp. Returns `none` if there is none before `limit`.
  uint32_t take(Cycle limit = never) {
    while (waiting_ != 0 && now_ < limit) {
      const auto slot = static_cast<size_t>(now_ % slots);
      const uint64_t ahead = occupied_[slot / 64] >> (slot % 64);
      if ((ahead & 1U) == 0) {
        const size_t gap = ahead == 0 ? 64 - slot % 64 : static_cast<size_t>(std::countr_zero(ahead));
        now_ = std::min(limit, now_ + gap);
        continue;
      }
      const uint32_t warp = heads_[slot];
      heads_[slot] = entries_[warp].next;
      occupied_[slot / 64] &= ~(static_cast<uint64_t>(heads_[slot] == none) << (slot % 64));
      --waiting_;
      if (entries_[warp].wake == now_) return warp;
      add(warp, entries_[warp].wake);  // It was more than a turn of the wheel away.
    }
    return none;
  }

  // The wheel must be empty.
  void skip_to(Cycle time) { now_ = time; }

  // A guess at the warp that wakes next, or `none`. It asks the host for that warp's entry.
  [[nodiscard]] uint32_t host_prefetch_next() const {
    const auto slot = static_cast<size_t>(now_ % slots);
    const uint64_t ahead = occupied_[slot / 64] >> (slot % 64);
    if (ahead == 0) return none;
    const uint32_t warp = heads_[slot + static_cast<size_t>(std::countr_zero(ahead))];
    host_prefetch(&entries_[warp]);
    return warp;
  }

 private:
  static constexpr size_t slots = 16384;

  struct Entry {
    Cycle wake = 0;
    uint32_t next = none;
    uint32_t sequence = 0;  // That of its timestamp.
  };

  std::vector<Entry> entries_;
  std::vector<uint32_t> heads_ = std::vector<uint32_t>(slots, none);
  std::vector<uint64_t> occupied_ = std::vector<uint64_t>(slots / 64);
  size_t waiting_ = 0;
  Cycle now_ = 0;
  uint32_t last_sequence_ = 0;
  uint32_t latest_ = 0;  // The latest sequence that has been added.
};

}  // namespace cacheprobe::model
