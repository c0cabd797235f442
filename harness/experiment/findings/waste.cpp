// Bytes that are moved and that nobody asked for.
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/findings/rules.h"

namespace cacheprobe::experiment::findings {
namespace {

// Names the setting that makes a stream waste sectors. It is empty where none would help, as for a broadcast.
std::string wasteful_key(const Addresses& at, const Launch& launch) {
  if (at.pattern == Pattern::broadcast || at.pattern == Pattern::chase) return "";
  const bool ordered = at.pattern == Pattern::linear || at.pattern == Pattern::tiled || at.pattern == matrix_pattern;
  const bool scatters = !ordered && at.stride < sector_bytes && at.record < sector_bytes;
  if (scatters) return name_of(at.pattern) + " pattern";
  if (at.stride > at.width) return formatted("stride of {}", counted(at.stride, "byte"));
  const bool whole_warps = launch.threads % ptx::warp_size == 0 && at.accesses >= ptx::warp_size;
  return at.offset % ptx::line_bytes != 0 && whole_warps ? formatted("offset of {}", counted(at.offset, "byte")) : "";
}

}  // namespace

void add_wasted_sectors(const Observation& seen) {
  const Stream* worst = nullptr;
  double least = 0.95;
  for (const Stream& stream : seen.point.streams) {
    const double efficiency = seen.traffic[stream.index].efficiency();
    if (stream.prefetches() || efficiency >= least || wasteful_key(stream.addresses, seen.point.launch).empty())
      continue;
    worst = &stream;
    least = efficiency;
  }
  if (worst == nullptr) return;
  const Traffic& traffic = seen.traffic[worst->index];
  const auto for_a_warp = [&](double bytes) { return bytes / static_cast<double>(traffic.instructions); };
  const auto used = static_cast<double>(traffic.distinct_bytes);
  const std::string cause = wasteful_key(worst->addresses, seen.point.launch);
  seen.add({.id = "sectors_wasted",
            .text = formatted("stream {}'s {} makes a warp move {:.4g} bytes to use {:.4g}, so {:.3g}% is wasted",
                              worst->name, cause, for_a_warp(used / least), for_a_warp(used), 100 * (1 - least)),
            .topic = "wasted by " + cause.substr(0, cause.find(' ')) + seen.point.target->name,
            .weight = -least});
}

// DRAM's bytes are compared with all the sectors that reached L2, since a hit may be on a sector that was overfetched.
void add_overfetch(const Observation& seen) {
  const Metric* dram = seen.metrics.find("dram_read_bytes");
  const Metric* sectors = seen.metrics.find("l2_read_sectors");
  const Metric* l1 = seen.metrics.find("l1_hit_rate");
  const auto reads_dram_without_loading = [&](const Stream& stream) {
    return stream.prefetches() || stream.is_atomic() ||
           (stream.stores() && seen.traffic[stream.index].efficiency() < 1);
  };
  if (dram == nullptr || sectors == nullptr || sectors->value == 0 || seen.point.any(reads_dram_without_loading))
    return;
  double asked = sectors->value * sector_bytes;
  // L2 counts part of an L2::256B prefetch among its sectors, so L1's misses are used instead.
  if (prefetches_next_line(seen.point) && seen.point.any(&Stream::has_further_op)) return;
  if (l1 != nullptr && prefetches_next_line(seen.point))
    asked = (1 - l1->value) * *value_of(seen, "l1_sectors") * sector_bytes;
  const double tables = value_of(seen, "overhead_sectors").value_or(0) * sector_bytes;
  const double background = dram->source == Source::counter ? 32 * 1024 : 0;  // Counters see other reads too.
  const double most_asked = asked + sectors->uncertainty * sector_bytes;
  if (asked == 0 || least_of(*dram) - tables < 1.25 * most_asked + background) return;
  const bool prefetches =
      seen.point.any([](const Stream& s) { return s.access.policy.in(Slot::l2_prefetch) != nullptr; });
  const double ratio = (dram->value - tables) / asked;
  seen.add(
      {.id = "dram_overfetch",
       .text = formatted("DRAM supplies {}{}, {:.2f} times the {} that loads ask of L2: a miss fetches {}",
                         bytes_text(dram->value - tables), tables > 0 ? " besides the index table" : "", ratio,
                         bytes_text(asked), prefetches ? "what the policy prefetches" : "neighbouring sectors too"),
       .topic = prefetches ? "prefetched" : "overfetched",
       .weight = ratio});
}

}  // namespace cacheprobe::experiment::findings
