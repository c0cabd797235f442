#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "model/machine.h"

namespace cacheprobe::model {

// Which warp wakes next. A wheel with a slot for each cycle, since a heap of 8,000 warps costs more than their loads.
class Agenda {
 public:
  explicit Agenda(std::size_t warps) : entries_(warps) {}

  [[nodiscard]] bool empty() const { return waiting_ == 0; }
  [[nodiscard]] Cycle now() const { return now_; }

  // A warp is in the agenda once at most.
  void add(std::uint32_t warp, Cycle wake) {
    wake = std::max(wake, now_);
    const auto slot = static_cast<std::size_t>(std::min(wake, now_ + slots - 1) % slots);
    entries_[warp] = {wake, heads_[slot]};
    heads_[slot] = warp;
    occupied_[slot / 64] |= std::uint64_t{1} << (slot % 64);
    ++waiting_;
  }

  // Moves time on to the next warp. The agenda must not be empty.
  std::uint32_t take() {
    for (;;) {
      const auto slot = static_cast<std::size_t>(now_ % slots);
      const std::uint64_t ahead = occupied_[slot / 64] >> (slot % 64);
      if ((ahead & 1U) == 0) {
        now_ += ahead == 0 ? 64 - slot % 64 : static_cast<std::size_t>(std::countr_zero(ahead));
        continue;
      }
      const std::uint32_t warp = heads_[slot];
      heads_[slot] = entries_[warp].next;
      if (heads_[slot] == none) occupied_[slot / 64] &= ~(std::uint64_t{1} << (slot % 64));
      --waiting_;
      if (entries_[warp].wake == now_) return warp;
      add(warp, entries_[warp].wake);  // It was more than a turn of the wheel away.
    }
  }

 private:
  static constexpr std::size_t slots = 16384;
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  struct Entry {
    Cycle wake = 0;
    std::uint32_t next = none;
  };

  std::vector<Entry> entries_;
  std::vector<std::uint32_t> heads_ = std::vector<std::uint32_t>(slots, none);
  std::vector<std::uint64_t> occupied_ = std::vector<std::uint64_t>(slots / 64);
  std::size_t waiting_ = 0;
  Cycle now_ = 0;
};

}  // namespace cacheprobe::model
