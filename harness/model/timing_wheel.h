#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "model/host_cache.h"
#include "model/machine.h"

namespace cacheprobe::model {

// Which warp wakes next. A wheel with a slot for each cycle, since a heap of 8,000 warps costs more than their loads.
class TimingWheel {
 public:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  static constexpr Cycle never = ~Cycle{0};

  // The right to add a warp later, with the same outcome as if it had been added when the ticket was drawn.
  struct Ticket {
    Cycle drawn = 0;
    std::uint32_t number = 0;
  };

  explicit TimingWheel(std::size_t warps) : entries_(warps) {}

  [[nodiscard]] bool empty() const { return waiting_ == 0; }
  [[nodiscard]] Cycle now() const { return now_; }
  [[nodiscard]] Ticket ticket() { return {now_, ++tickets_}; }

  // A warp is in the agenda once at most. Of those that wake together, the one with the latest ticket goes first.
  void add(std::uint32_t warp, Cycle wake) { add(warp, std::max(wake, now_), ticket()); }

  // Nothing may have been taken yet at `wake` or later, and the ticket must be less than a turn of the wheel old.
  void add(std::uint32_t warp, Cycle wake, Ticket ticket) {
    const auto slot = static_cast<std::size_t>(std::min(wake, ticket.drawn + slots - 1) % slots);
    std::uint32_t* link = &heads_[slot];
    // Tickets are seldom overtaken, and this spares most warps a look at the entry before them.
    if (static_cast<std::int32_t>(latest_ - ticket.number) < 0) {
      latest_ = ticket.number;
    } else {
      while (*link != none && static_cast<std::int32_t>(entries_[*link].number - ticket.number) > 0) {
        link = &entries_[*link].next;
      }
    }
    entries_[warp] = {wake, *link, ticket.number};
    *link = warp;
    occupied_[slot / 64] |= std::uint64_t{1} << (slot % 64);
    ++waiting_;
  }

  // Moves time on to the next warp. Returns `none` if there is none before `limit`.
  std::uint32_t take(Cycle limit = never) {
    while (waiting_ != 0 && now_ < limit) {
      const auto slot = static_cast<std::size_t>(now_ % slots);
      const std::uint64_t ahead = occupied_[slot / 64] >> (slot % 64);
      if ((ahead & 1U) == 0) {
        const std::size_t gap = ahead == 0 ? 64 - slot % 64 : static_cast<std::size_t>(std::countr_zero(ahead));
        now_ = std::min(limit, now_ + gap);
        continue;
      }
      const std::uint32_t warp = heads_[slot];
      heads_[slot] = entries_[warp].next;
      occupied_[slot / 64] &= ~(static_cast<std::uint64_t>(heads_[slot] == none) << (slot % 64));
      --waiting_;
      if (entries_[warp].wake == now_) return warp;
      add(warp, entries_[warp].wake);  // It was more than a turn of the wheel away.
    }
    return none;
  }

  // The agenda must be empty.
  void skip_to(Cycle time) { now_ = time; }

  // A guess at the warp that wakes next, or `none`. It asks the host for that warp's entry.
  [[nodiscard]] std::uint32_t expect_next() const {
    const auto slot = static_cast<std::size_t>(now_ % slots);
    const std::uint64_t ahead = occupied_[slot / 64] >> (slot % 64);
    if (ahead == 0) return none;
    const std::uint32_t warp = heads_[slot + static_cast<std::size_t>(std::countr_zero(ahead))];
    warm_up(&entries_[warp]);
    return warp;
  }

 private:
  static constexpr std::size_t slots = 16384;

  struct Entry {
    Cycle wake = 0;
    std::uint32_t next = none;
    std::uint32_t number = 0;  // Of its ticket.
  };

  std::vector<Entry> entries_;
  std::vector<std::uint32_t> heads_ = std::vector<std::uint32_t>(slots, none);
  std::vector<std::uint64_t> occupied_ = std::vector<std::uint64_t>(slots / 64);
  std::size_t waiting_ = 0;
  Cycle now_ = 0;
  std::uint32_t tickets_ = 0;
  std::uint32_t latest_ = 0;  // Of the tickets that have been used.
};

}  // namespace cacheprobe::model
