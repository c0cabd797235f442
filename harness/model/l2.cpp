#include "model/l2.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/chance.h"
#include "model/fitted.h"
#include "plan/traffic.h"

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

// Memory changes partition in pages of this size.
constexpr uint32_t page_bytes = 4096;

// Pages whose numbers differ in this bit alone have the same sets in opposite partitions.
constexpr unsigned twin_bit = 2;

// Within those pages, twin lines are this many apart, so strides of 2 KiB and more do not meet them.
constexpr uint64_t twin_flip = 8;

// Requests for one line queue at one slice, and so have more time to merge.
constexpr uint32_t slices_per_partition = 40;

constexpr uint32_t prefetch_reach_bytes = 128;

}  // namespace

L2::L2(const Machine& machine, CacheState state)
    : machine_(machine),
      whole_line_(widened(1, machine.line_bytes)),
      lines_in_page_shift_(static_cast<unsigned>(std::countr_zero(page_bytes / machine.line_bytes))),
      slices_(std::size_t{slices_per_partition} * machine.l2_partitions, Link(100, fitted::slice_sector_centicycles)),
      dram_(machine.dram_bytes_per_cycle, sector_bytes) {
  const auto leftover = static_cast<uint32_t>(machine.l2_partitions > 1 ? fitted::l2_leftover_ways : 0);
  const uint32_t occupied = state == CacheState::cold ? leftover : L2Partition::ways;
  for (uint32_t side = 0; side < machine.l2_partitions; ++side) {
    partitions_.emplace_back(machine.l2_lines, occupied, state == CacheState::dirty ? whole_line_ : Sectors{0});
  }
}

uint32_t L2::home_of(uint64_t line) const {
  if (machine_.l2_partitions == 1) return 0;
  const uint64_t page = line >> lines_in_page_shift_;
  return static_cast<uint32_t>((mixed(page >> (twin_bit + 1)) >> 63U ^ page >> twin_bit ^ page) & 1U);
}

// The real hash is not known. Multiples of the golden ratio share what matters: any stride fills the sets evenly.
inline L2Partition::Place L2::place_of(uint64_t line) const {
  uint64_t index = line;
  if (machine_.l2_partitions > 1) {
    const unsigned bit = lines_in_page_shift_ + twin_bit;
    index = (line >> (bit + 1) << bit | (line & ((uint64_t{1} << bit) - 1))) ^ (line >> bit & 1U) * twin_flip;
  }
  // Lines change places within a span, or those of one set would be evenly spaced and belong to the same few blocks.
  constexpr uint64_t span = uint64_t{1} << 12U;
  index = index / span * span + index * (mixed(index / span) >> 32U | 1U) % span;
  const uint64_t noise = mixed(index);
  const bool scattered = scaled(noise << 24U, 100) < fitted::l2_scatter_percent;
  return {scaled(scattered ? noise : index * golden_ratio, partitions_[0].sets()), tag_of(line)};
}

inline L2::Line& L2::touch(uint32_t side, L2Partition::Place place, const Treatment& treatment, Cycle now,
                           Tally& tally) {
  Line evicted;
  Line& line = partitions_[side].touch(place, treatment.l2_evict_first, now, evicted);
  if (line.sectors == 0) ++tally.new_l2_lines;
  if (evicted.dirty != 0) {
    tally.dram_writes += count_of(evicted.dirty);
    tally.dram_reads += count_of(evicted.partial);
    dram_.pass(now, count_of(evicted.dirty) + count_of(evicted.partial));
  }
  return line;
}

inline void L2::fetch(Line& line, Sectors sectors, Cycle now, Tally& tally) {
  const uint32_t count = count_of(without(sectors, line.sectors));
  if (count == 0) return;
  line.sectors |= sectors;
  line.ready = static_cast<uint32_t>(dram_.pass(now, count) + fitted::dram_cycles);
  tally.dram_reads += count;
}

void L2::fetch_neighbours(const Read& read, const Treatment& treatment, Cycle now, Tally& tally) {
  const uint64_t line = read.request.line;
  // Only a miss on the first sector of 256 bytes reaches beyond its own 128.
  const bool leads = (read.request.sectors & 1U) != 0 && line * machine_.line_bytes % 256 == 0;
  const uint32_t prefetch = leads ? treatment.prefetch_bytes : std::min(treatment.prefetch_bytes, prefetch_reach_bytes);
  const uint64_t lines = std::max(prefetch, machine_.dram_fetch_bytes) / machine_.line_bytes;
  const uint32_t home = home_of(line);
  for (uint64_t flip = 1; flip < lines; ++flip) {
    Line& other = touch(home, place_of(line ^ flip), treatment, now, tally);
    // The counters take a prefetch beyond 128 bytes for a read by the SM, unless it starts in the far partition.
    if (other.sectors == 0 && home == read.side && prefetch > prefetch_reach_bytes) {
      tally.l2_sectors += count_of(whole_line_);
      prefetches_[static_cast<std::size_t>((line ^ flip) / 2 % prefetches_.size())] = {line ^ flip,
                                                                                       now + fitted::prefetch_cycles};
    }
    fetch(other, whole_line_, now, tally);
  }
}

// Such a read misses, and the counters see half of the prefetch.
bool L2::overtakes_prefetch(const Read& read, Cycle now) {
  Prefetch& prefetch = prefetches_[static_cast<std::size_t>(read.request.line / 2 % prefetches_.size())];
  if (prefetch.line != read.request.line || read.side != home_of(prefetch.line)) return false;
  return now < std::exchange(prefetch.done, 0);
}

Cycle L2::read(const Read& read, const Treatment& treatment, Cycle now, Tally& tally) {
  const Sectors asked = read.request.sectors;
  const L2Partition::Place place = place_of(read.request.line);
  const uint32_t home = home_of(read.request.line);
  const uint32_t reach = std::max(machine_.dram_fetch_bytes, std::min(treatment.prefetch_bytes, prefetch_reach_bytes));
  Line& near = touch(read.side, place, treatment, now, tally);

  Sectors found = near.sectors;
  Sectors from_dram = 0;
  if (const Sectors missing = without(asked, near.sectors); missing != 0) {
    const Sectors wanted = widened(missing, reach) & whole_line_;
    Line& source = home == read.side ? near : touch(home, place, treatment, now, tally);
    found |= source.sectors;
    from_dram = without(missing, source.sectors);
    fetch(source, wanted, now, tally);
    if (home != read.side) {
      near.sectors |= wanted;
      near.ready = static_cast<uint32_t>(now + source.wait(now) + fitted::far_cycles);
    }
  }
  const Cycle wait = near.wait(now);
  tally.l2_sectors += count_of(asked);
  if (treatment.prefetch_bytes > prefetch_reach_bytes && overtakes_prefetch(read, now)) {
    tally.l2_sectors -= std::min<uint64_t>(tally.l2_sectors - tally.l2_hits, count_of(whole_line_) / 2);
    found = 0;
  }
  if (read.joined && wait > fitted::far_cycles && reach == machine_.dram_fetch_bytes) found = 0;
  tally.l2_hits += count_of(asked & found);
  if (from_dram != 0 && std::max(treatment.prefetch_bytes, machine_.dram_fetch_bytes) > machine_.line_bytes) {
    fetch_neighbours(read, treatment, now, tally);
  }
  const uint32_t slice = read.side * slices_per_partition + place.set % slices_per_partition;
  return std::max(wait, slices_[slice].pass(now, count_of(asked)) - now);
}

// A store leaves a clean copy in the near partition on its way to the far one.
Cycle L2::write(LineRequest request, uint32_t side, bool whole_sectors, const Treatment& treatment, Cycle now,
                Tally& tally) {
  const uint32_t home = home_of(request.line);
  const L2Partition::Place place = place_of(request.line);
  if (side != home) touch(side, place, treatment, now, tally).sectors |= request.sectors;
  Line& line = touch(home, place, treatment, now, tally);
  line.sectors |= request.sectors;
  line.dirty |= request.sectors;
  if (!whole_sectors) line.partial |= request.sectors;
  return dram_.pass(now, 0) - now;
}

void L2::expect(uint64_t line, uint32_t side) const {
  const L2Partition::Place place = place_of(line);
  partitions_[side].expect(place);
  partitions_[home_of(line)].expect(place);
}

void L2::displace(uint64_t line, const Treatment& treatment, Cycle now) {
  Line evicted;
  Line& other = partitions_[home_of(line)].touch(place_of(line), treatment.l2_evict_first, now, evicted);
  if (treatment.stores) other.dirty = whole_line_;
}

}  // namespace cacheprobe::model
