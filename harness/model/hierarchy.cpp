#include "model/hierarchy.h"

#include <algorithm>
#include <utility>

#include "model/fitted.h"

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr uint32_t flights_per_cluster = 1024;

// On Hopper one answer from L2 serves four requests at most.
constexpr uint32_t most_riders = 4;

}  // namespace

Hierarchy::Hierarchy(const Machine& machine, uint32_t sms, CacheState state)
    : machine_(machine),
      flights_(machine.merges_across_sms ? machine.clusters() * flights_per_cluster : 0),
      l2_(machine, state) {
  for (uint32_t sm = 0; sm < sms; ++sm) {
    const uint32_t cluster = machine.cluster_of(sm);
    sms_.push_back({.l1 = std::nullopt,
                    .port = Link(100, fitted::l1_line_centicycles),
                    .link = Link(100, fitted::link_sector_centicycles),
                    .cluster = cluster,
                    .side = cluster % machine.l2_partitions,
                    .seat_bit = 1U << machine.seat_of(sm)});
  }
}

L1& Hierarchy::l1_of(uint32_t sm) {
  std::optional<L1>& l1 = sms_[sm].l1;
  return l1 ? *l1 : l1.emplace(machine_, sm);
}

void Hierarchy::expect(uint32_t sm, uint64_t line, const Treatment& treatment) const {
  const Sm& from = sms_[sm];
  if (treatment.l1 != L1Priority::bypass && from.l1) from.l1->expect(line);
  if (from.missed) l2_.expect(line, from.side);
}

Cycle Hierarchy::load(uint32_t sm, LineRequest request, const Treatment& treatment, Cycle now, Tally& tally) {
  Sm& from = sms_[sm];
  const Cycle looked_up = from.port.pass(now, 1);
  tally.l1_sectors += count_of(request.sectors);
  // No stream shares its buffer, so a load that leaves nothing in L1 finds nothing there.
  if (treatment.l1 == L1Priority::bypass) {
    return read_l2(from, {{request.line, widened(request.sectors, machine_.fill_bytes)}, from.side}, treatment, now,
                   tally);
  }

  L1::Line& line = l1_of(sm).touch(request.line, treatment.l1, now);
  from.missed = false;
  tally.l1_hits += count_of(request.sectors & line.sectors);
  if (const Sectors missing = widened(without(request.sectors, line.sectors), machine_.fill_bytes); missing != 0) {
    if (line.sectors == 0) ++tally.new_l1_lines;
    const bool joined = line.sectors != 0 &&
                        static_cast<std::uint16_t>(looked_up - line.asked) < fitted::joining_cycles &&
                        chance_.percent(fitted::joining_percent);
    line.sectors |= missing;
    line.asked = static_cast<std::uint16_t>(looked_up);
    line.ready =
        static_cast<uint32_t>(read_l2(from, {{request.line, missing}, from.side, joined}, treatment, now, tally));
  }
  return std::max(now + cycles_until(line.ready, now), looked_up + fitted::l1_cycles);
}

Cycle Hierarchy::read_l2(Sm& sm, const L2::Read& read, const Treatment& treatment, Cycle now, Tally& tally) {
  const LineRequest& request = read.request;
  const Cycle sent = sm.link.pass(now, count_of(request.sectors));
  const bool repeats =
      std::exchange(sm.last_line, request.line) == request.line && now < sm.last_sent + fitted::joining_cycles;
  sm.last_sent = now;
  sm.missed = true;

  Flight alone;
  Flight& flight =
      flights_.empty()
          ? alone
          : flights_[sm.cluster * flights_per_cluster + scaled(request.line * golden_ratio, flights_per_cluster)];
  // An SM cannot ride with itself, except with the request that it has just made.
  if (flight.request.line == request.line && flight.request.sectors == request.sectors && flight.done > now &&
      flight.riders < most_riders && ((flight.seats & sm.seat_bit) == 0 || repeats)) {
    ++flight.riders;
    flight.seats |= sm.seat_bit;
  } else {
    const Cycle answered = std::max(sent, now + l2_.read(read, treatment, now, tally)) + fitted::l2_cycles;
    flight = {{request.line, request.sectors}, answered, sm.seat_bit, 1};
  }
  return std::max(flight.done, sent);
}

Cycle Hierarchy::store(uint32_t sm, LineRequest request, bool whole_sectors, const Treatment& treatment, Cycle now,
                       Tally& tally) {
  // A store is written through, but takes a line of L1 on its way.
  if (treatment.l1 != L1Priority::bypass) {
    L1::Line& line = l1_of(sm).touch(request.line, treatment.l1, now);
    if (line.sectors == 0) ++tally.new_l1_lines;
    line.sectors |= request.sectors;
  }
  const Cycle sent = sms_[sm].link.pass(now, count_of(request.sectors));
  return std::max(sent, now + l2_.write(request, sms_[sm].side, whole_sectors, treatment, now, tally));
}

void Hierarchy::displace(uint64_t l1_lines, uint64_t l2_lines, const Treatment& treatment, Cycle now) {
  // Twice a cache's size leaves nothing that more would evict.
  l1_lines = std::min(l1_lines, uint64_t{2} * machine_.l1_tags);
  l2_lines = std::min(l2_lines, uint64_t{2} * machine_.l2_lines * machine_.l2_partitions);
  for (uint32_t sm = 0; sm < sms_.size(); ++sm) {
    for (uint64_t i = 0; i < l1_lines; ++i) l1_of(sm).touch(other_line_ + i, treatment.l1, now);
  }
  for (uint64_t i = 0; i < l2_lines; ++i) l2_.displace(other_line_ + i, treatment, now);
  other_line_ += std::max(l1_lines, l2_lines);
}

void Hierarchy::end_launch() {
  for (Sm& sm : sms_) sm.l1.reset();
}

}  // namespace cacheprobe::model
