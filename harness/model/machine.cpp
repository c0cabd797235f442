#include "model/machine.h"

#include <algorithm>
#include <bit>

#include "core/support/error.h"
#include "model/carveout.h"

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

// On most Hopper cards the first eight blocks share a cluster, and the next are dealt round the others.
constexpr uint32_t leading_sms = 8;
constexpr uint32_t cluster_sms = 16;
constexpr uint64_t leaders_turn_percent = 74;  // Of a round of the others.
constexpr uint64_t leaders_head_start_percent = 16;

constexpr std::array integrated_archs{32, 53, 62, 72, 87, 101, 110, 121};

uint32_t other_clusters(uint32_t sms) {
  return std::max(1U, (std::max(sms, leading_sms) - leading_sms + cluster_sms - 1) / cluster_sms);
}

// Hopper's driver sets the first aside by itself, and at most the second, which a point with a window asks for.
uint32_t l2_set_aside(const experiment::Point& point) {
  constexpr uint32_t default_sixteenths = 3;
  constexpr uint32_t most_sixteenths = 10;
  return point.any([](const experiment::Stream& stream) { return stream.persist > 0; }) ? most_sixteenths
                                                                                        : default_sixteenths;
}

uint32_t dram_bytes_per_cycle(const Target& target) {
  constexpr uint64_t typical_per_sm = 12;
  if (!target.dram_bandwidth_gbs || !target.clock_mhz) return static_cast<uint32_t>(typical_per_sm * target.sms);
  const auto megabytes = static_cast<uint64_t>(*target.dram_bandwidth_gbs) * 1000;
  const uint64_t megahertz = std::max<uint64_t>(1, static_cast<uint64_t>(*target.clock_mhz));
  return static_cast<uint32_t>(std::clamp<uint64_t>(megabytes / megahertz, target.sms, 64 * target.sms));
}

void check_describable(const Target& target) {
  const auto is_unit = [](uint64_t bytes) { return std::has_single_bit(bytes) && bytes >= 32 && bytes <= 256; };
  if (target.sms == 0 || target.l1_bytes < 4 * kib || target.l2_bytes < 32 * kib) {
    throw Unavailable("the model needs the SM count and cache sizes of " + target.name +
                      "; give them in a target file");
  }
  if (!is_unit(target.line_bytes) || !is_unit(target.sector_bytes) || !is_unit(target.dram_fetch_bytes) ||
      target.sector_bytes > target.line_bytes || target.l2_partitions < 1 || target.l2_partitions > 2) {
    throw Unavailable("the model takes lines, sectors and DRAM fetches of 32 to 256 bytes and one or two partitions");
  }
}

}  // namespace

uint32_t Machine::clusters() const { return 1 + other_clusters(sms); }

uint32_t Machine::cluster_of(uint32_t sm) const {
  return sm < leading_sms ? 0 : 1 + (sm - leading_sms) % other_clusters(sms);
}

uint32_t Machine::seat_of(uint32_t sm) const {
  return sm < leading_sms ? sm : (sm - leading_sms) / other_clusters(sms);
}

std::vector<uint32_t> Machine::first_wave(uint64_t blocks) const {
  const uint64_t each = std::min<uint64_t>(resident_blocks, (blocks + sms - 1) / sms);
  const uint32_t leaders = std::min(sms, leading_sms);
  const uint32_t others = sms - leaders;
  std::vector<uint32_t> wave;
  uint64_t dealt = 0;
  for (uint64_t turn = 1; turn <= each; ++turn) {
    for (uint32_t sm = 0; sm < leaders; ++sm) wave.push_back(sm);
    // The leading SMs have their turn again before the others are through, so an SM's blocks are not evenly spaced.
    const uint64_t until =
        turn == each ? each * others : others * (turn * leaders_turn_percent - leaders_head_start_percent) / 100;
    for (; dealt < until; ++dealt) wave.push_back(leaders + static_cast<uint32_t>(dealt % others));
  }
  wave.resize(static_cast<std::size_t>(std::min<uint64_t>(blocks, wave.size())));
  return wave;
}

Machine make_machine(const experiment::Point& point, const Target& target) {
  check_describable(target);
  const auto narrow = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const uint64_t fetch = point.launch.l2_fetch != 0 ? point.launch.l2_fetch : target.dram_fetch_bytes;
  return {.sms = narrow(target.sms),
          .resident_blocks = narrow(point.launch.resident_blocks),
          .line_bytes = narrow(target.line_bytes),
          .fill_bytes = narrow(target.sector_bytes),
          .dram_fetch_bytes = narrow(fetch),
          .l1_tags = narrow(target.l1_bytes / target.line_bytes),
          .l1_lines = narrow(usable_l1_bytes(point, target) / target.line_bytes),
          .l2_lines = narrow(target.l2_bytes / target.line_bytes / target.l2_partitions),
          .l2_partitions = narrow(target.l2_partitions),
          .l2_set_aside = l2_set_aside(point),
          .dram_bytes_per_cycle = dram_bytes_per_cycle(target),
          .merges_across_sms = target.arch >= 90,
          .host_memory_is_dram = target.is_board() || contains(integrated_archs, target.arch)};
}

}  // namespace cacheprobe::model
