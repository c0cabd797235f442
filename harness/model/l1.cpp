#include "model/l1.h"

#include <algorithm>
#include <bit>

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr uint32_t sets_in_row = 4;
constexpr unsigned index_bits = 9;

// Hopper's set index is linear over GF(2): each bit of the line number above the ninth flips these bits of the low
// nine. Found on an H200, by timing which five lines evict each other.
constexpr std::array<std::uint16_t, 15> flips{0x071, 0x01b, 0x176, 0x149, 0x039, 0x1e1, 0x1dd, 0x0ee,
                                              0x194, 0x08d, 0x1ac, 0x0f4, 0x12f, 0x082, 0x0f0};

constexpr auto flips_of_byte(std::size_t first) {
  std::array<std::uint16_t, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    for (std::size_t bit = 0; bit < 8 && first + bit < flips.size(); ++bit) {
      if ((byte >> bit & 1U) != 0) table[byte] ^= flips[first + bit];
    }
  }
  return table;
}

constexpr auto low_flips = flips_of_byte(0);
constexpr auto high_flips = flips_of_byte(8);

L1::Rank entry_rank(L1Priority priority) {
  if (priority == L1Priority::first) return L1::Rank::first;
  return priority == L1Priority::unchanged ? L1::Rank::unchanged : L1::Rank::fresh;
}

}  // namespace

L1::L1(const Machine& machine, uint64_t seed) : sets_(machine.l1_tags / ways), free_lines_(machine.l1_lines) {
  Chance chance(seed);
  for (std::size_t first = 0; first < sets_.size(); first += sets_in_row) {
    rows_.push_back(static_cast<std::uint16_t>(first));
    std::swap(rows_.back(), rows_[chance.below(rows_.size())]);
  }
}

uint32_t L1::set_of(uint64_t line) const {
  const uint64_t upper = line >> index_bits;
  const uint32_t beyond = scaled((upper >> flips.size()) * golden_ratio, 1U << index_bits);
  const uint32_t flipped = low_flips[upper & 0xffU] ^ high_flips[upper >> 8U & 0xffU];
  const uint32_t index = static_cast<uint32_t>(line) ^ flipped ^ beyond;
  const auto sets = static_cast<uint32_t>(sets_.size());
  return (sets & (sets - 1)) == 0 ? index & (sets - 1) : index % sets;
}

L1::Line& L1::touch(uint64_t line, L1Priority priority, Cycle now) {
  Set& set = sets_[set_of(line)];
  const uint32_t tag = tag_of(line);
  unsigned matching = 0;
  unsigned unused = 0;
  for (uint32_t i = 0; i < ways; ++i) {
    matching |= static_cast<unsigned>(set[i].tag == tag) << i;
    unused |= static_cast<unsigned>(set[i].tag == 0) << i;
  }
  if (matching != 0) {
    Line& found = set[static_cast<std::size_t>(std::countr_zero(matching))];
    if (priority >= L1Priority::normal) keep(set, found);
    return found;
  }
  Line* place = nullptr;
  if (unused == 0) {
    place = victim(set, now);
  } else {
    place = &set[static_cast<std::size_t>(std::countr_zero(unused))];
    if (free_lines_ == 0) free_data_lines(now);
    --free_lines_;
  }
  *place = {.tag = tag, .used = ++clock_, .rank = entry_rank(priority)};
  if (priority == L1Priority::last) keep(set, *place);
  return *place;
}

// Null if the set is empty. A line that waits for its data goes last, and of evict-first lines the newest goes first.
L1::Line* L1::victim(Set& set, Cycle now) {
  // The way is in the key, so that there is no branch for the host to mispredict.
  constexpr uint64_t none = ~uint64_t{0};
  uint64_t least = none;
  for (uint32_t i = 0; i < ways; ++i) {
    const Line& way = set[i];
    const uint64_t rank = static_cast<uint64_t>(way.rank) + 8 * static_cast<uint64_t>(cycles_until(way.ready, now) > 0);
    const uint32_t order = way.used ^ (way.rank == Rank::first ? ~0U : 0);
    least = std::min(least, (rank << 32U | order) * ways | i | (way.rank == Rank::free ? none : 0));
  }
  return least == none ? nullptr : &set[static_cast<std::size_t>(least % ways)];
}

// When the pool runs dry, the hardware takes a line from each of four neighbouring sets, and moves on to other
// sets in a scrambled order.
void L1::free_data_lines(Cycle now) {
  while (free_lines_ == 0) {
    const std::size_t row = rows_[next_row_];
    if (++next_row_ == rows_.size()) next_row_ = 0;
    for (std::size_t i = row; i < std::min(row + sets_in_row, sets_.size()); ++i) {
      if (Line* line = victim(sets_[i], now)) {
        *line = {};
        ++free_lines_;
      }
    }
  }
}

void L1::keep(Set& set, Line& line) {
  if (line.rank != Rank::kept) {
    Line* oldest = nullptr;
    int kept = 0;
    for (Line& way : set) {
      if (way.rank != Rank::kept) continue;
      ++kept;
      if (oldest == nullptr || way.used < oldest->used) oldest = &way;
    }
    if (kept == 2) {
      oldest->rank = Rank::fresh;
      oldest->used = ++clock_;
    }
    line.rank = Rank::kept;
  }
  line.used = ++clock_;
}

}  // namespace cacheprobe::model
