// How one warp's accesses become sectors and transactions.
#include <algorithm>
#include <array>

#include "experiment/streams/traffic.h"

namespace cacheprobe::experiment {

// An aligned access never straddles two sectors. A small hash table finds the first lane that has each sector.
Traffic sector_request(std::span<std::uint64_t> offsets, std::uint64_t width) {
  constexpr unsigned table_bits = 9;
  std::array<std::uint8_t, 1U << table_bits> first_lane_plus_one{};
  // For each such first lane, a bit for every byte of its sector at which some access starts.
  std::array<std::uint32_t, ptx::warp_size> starts_in_sector;
  Traffic traffic{.instructions = 1, .requested_bytes = offsets.size() * width};
  for (std::size_t lane = 0; lane < offsets.size(); ++lane) {
    const std::uint64_t sector = offsets[lane] / sector_bytes;
    const std::uint32_t start = 1U << offsets[lane] % sector_bytes;
    auto slot = static_cast<std::size_t>(sector * 0x9e3779b97f4a7c15U >> (64 - table_bits));
    while (first_lane_plus_one[slot] != 0 && offsets[first_lane_plus_one[slot] - 1] / sector_bytes != sector)
      slot = (slot + 1) % first_lane_plus_one.size();
    if (first_lane_plus_one[slot] == 0) {
      first_lane_plus_one[slot] = static_cast<std::uint8_t>(lane + 1);
      starts_in_sector[lane] = start;
      ++traffic.sectors;
      traffic.distinct_bytes += width;
    } else if (std::uint32_t& starts = starts_in_sector[first_lane_plus_one[slot] - 1]; (starts & start) == 0) {
      starts |= start;
      traffic.distinct_bytes += width;
    }
  }
  return traffic;
}

std::uint64_t repeated_sectors(std::span<std::uint64_t> offsets, std::uint64_t width) {
  const std::size_t group = width < 16 ? 8 : 4;
  std::uint64_t looked_up = 0;
  for (std::size_t first = 0; first < offsets.size(); first += group)
    looked_up += sector_request(offsets.subspan(first, std::min(group, offsets.size() - first)), width).sectors;
  return looked_up - sector_request(offsets, width).sectors;
}

Traffic half_warp_request(std::span<std::uint64_t> offsets, std::uint64_t width) {
  constexpr std::size_t half_warp = ptx::warp_size / 2;
  const std::uint64_t segment = sector_bytes * std::min<std::uint64_t>(width, 4);
  Traffic traffic;
  for (std::size_t first = 0; first < offsets.size(); first += half_warp) {
    const std::span<std::uint64_t> half = offsets.subspan(first, std::min(half_warp, offsets.size() - first));
    traffic.add(sector_request(half, width));
    std::sort(half.begin(), half.end());
    for (auto low = half.begin(); low != half.end();) {
      const auto end = std::find_if(low, half.end(), [&](std::uint64_t at) { return at / segment != *low / segment; });
      std::uint64_t bytes = segment;
      while (bytes > sector_bytes && *low / (bytes / 2) == *(end - 1) / (bytes / 2)) bytes /= 2;
      ++traffic.transactions;
      traffic.transaction_bytes += bytes;
      low = end;
    }
  }
  traffic.instructions = 1;
  return traffic;
}

}  // namespace cacheprobe::experiment
