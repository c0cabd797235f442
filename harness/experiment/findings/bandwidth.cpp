// Why a bandwidth is above DRAM's peak, or far below it.
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/findings/rules.h"

namespace cacheprobe::experiment::findings {
namespace {

struct Cause {
  const char* kind;
  std::string text;
};

// Blocks that share a stream ask for the same sectors at the same time, and L2 sees only some of those requests.
double merged_share(const Observation& seen, double l1_hit_rate) {
  const std::optional<double> arrived = value_of(seen, "l2_read_sectors");
  const double missed = value_of(seen, "l1_sectors").value_or(0) * (1 - l1_hit_rate);
  const bool shares = seen.point.any([](const Stream& stream) { return stream.share > 1; });
  return shares && arrived && missed > 0 && !seen.point.any(&Stream::has_further_op) ? 1 - *arrived / missed : 0;
}

// The ways in which requested bytes never reach DRAM. Each is named if it accounts for at least 1% of them.
std::vector<Cause> causes_above_peak(const Observation& seen, double time_us) {
  const Verdict verdict = seen.audit.verdict;
  if (verdict > Verdict::modifier_lost)
    return {{"dead", formatted("the loads do not all run (the audit says {})", name_of(verdict))}};
  const auto bytes_of = [&](bool (Stream::*wanted)() const) {
    return static_cast<double>(total_traffic(seen.point, seen.traffic, wanted).distinct_bytes);
  };
  const double loaded = bytes_of(&Stream::loads);
  const double fetched = bytes_of(&Stream::reads_texture);
  const double copied = bytes_of(&Stream::copies_in_bulk);
  const double stored = bytes_of(&Stream::stores);
  const double distinct = bytes_of(&Stream::moves_data);
  const auto requested =
      static_cast<double>(total_traffic(seen.point, seen.traffic, &Stream::moves_data).requested_bytes);
  std::vector<Cause> causes;
  const auto add = [&](double bytes, const char* kind, const std::string& text) {
    if (bytes >= requested / 100) causes.push_back({kind, text});
  };
  add(requested - distinct, "lanes",
      formatted("a warp's threads ask for each byte {:.3g} times", requested / distinct));
  const double l1 = value_of(seen, "l1_hit_rate").value_or(0);
  const double l2 = value_of(seen, "l2_hit_rate").value_or(0);
  add(loaded * l1, "l1", formatted("{:.0f}% of the loads hit in L1", 100 * l1));
  const double texture = value_of(seen, "texture_hit_rate").value_or(0);
  add(fetched * texture, "texture", formatted("{:.0f}% of the texture fetches hit in L1", 100 * texture));
  add(bytes_of(&Stream::is_atomic), "atomics", "atomics are carried out in L2");
  const double merged = merged_share(seen, l1);
  add(loaded * (1 - l1) * merged, "merged",
      formatted("{:.0f}% of the loads that miss L1 merge with another SM's on the way to L2", 100 * merged));
  add((loaded * (1 - l1) + fetched * (1 - texture) + copied) * l2, "l2",
      formatted("{:.0f}% of the loads that reach L2 hit there", 100 * l2));
  if (const std::optional<double> written = value_of(seen, "dram_write_bytes")) {
    add(stored - *written, "writes",
        formatted("DRAM takes {} of the {} stored, and the rest ends in L2", bytes_text(*written), bytes_text(stored)));
  } else {
    add(stored, "writes",
        formatted("up to {} of the stores may still be in L2 at the end (DRAM was not counted)",
                  bytes_text(std::min(stored, static_cast<double>(seen.point.target->l2_bytes)))));
  }
  if ((loaded > 0 && seen.metrics.find("l1_hit_rate") == nullptr) ||
      (loaded == 0 && fetched + copied > 0 && seen.metrics.find("l2_hit_rate") == nullptr && texture == 0))
    causes.push_back({"unmeasured", "the loads may hit in a cache (no hit rate was measured)"});
  if (causes.empty())
    causes.push_back({"timer", formatted("nothing stays off the bus, so the time of {:.3g} us is too low", time_us)});
  return causes;
}

std::optional<double> dram_bytes(const Observation& seen) {
  const std::optional<double> read = value_of(seen, "dram_read_bytes");
  return read ? std::optional(*read + value_of(seen, "dram_write_bytes").value_or(0)) : std::nullopt;
}

void add_above_peak(const Observation& seen, double bandwidth, double time_us, double peak) {
  std::string topic = "above the peak:";
  std::vector<std::string> texts;
  for (const Cause& cause : causes_above_peak(seen, time_us)) {
    topic += cause.kind;
    texts.push_back(cause.text);
  }
  std::string text = formatted("{} GB/s is above DRAM's peak of {} because {}", count_text(bandwidth), count_text(peak),
                               joined(texts, ", and "));
  if (const std::optional<double> moved = dram_bytes(seen)) {
    const double dram_gbs = *moved / 1000 / time_us;
    text += formatted("; DRAM itself moves {}, or {} GB/s", bytes_text(*moved), count_text(dram_gbs));
    if (dram_gbs > peak && !topic.ends_with("timer"))
      text += formatted(", so the time of {:.3g} us is too low as well", time_us);
  }
  seen.add({.id = "above_dram_peak", .text = text, .topic = topic, .weight = bandwidth});
}

// Little's law: what is in flight equals the rate times the time that each byte takes.
void add_too_few_in_flight(const Observation& seen, double time_us, double peak) {
  constexpr double typical_dram_cycles = 600;
  const Point& point = seen.point;
  const Target& target = *point.target;
  const Metric* l1 = seen.metrics.find("l1_hit_rate");
  const Metric* l2 = seen.metrics.find("l2_hit_rate");
  const std::vector<Phase> phases = point.phases();
  if (l1 == nullptr || l2 == nullptr || phases.size() > 1 || point.chases() || !target.clock_mhz) return;
  if (point.any([](const Stream& stream) {
        return stream.pinned() || stream.prefetches() || stream.has_further_op() || stream.has_own_pace();
      }))
    return;
  const double from_dram = (1 - most_of(*l1)) * (1 - most_of(*l2));
  const Schedule schedule = make_schedule(phases.front());
  const double loaded = static_cast<double>(total_traffic(point, seen.traffic, &Stream::loads).sectors * sector_bytes);
  const double stored = static_cast<double>(total_traffic(point, seen.traffic, &Stream::stores).sectors * sector_bytes);
  const double moved = std::max(dram_bytes(seen).value_or(0), loaded * from_dram + stored);
  const double dram_gbs = moved / 1000 / time_us;
  if (from_dram < 0.75 || dram_gbs > 0.7 * peak) return;

  const double threads = running_blocks(seen) * static_cast<double>(point.launch.threads);
  const auto accesses = static_cast<double>(schedule.accesses * schedule.copies);
  const auto per_thread = static_cast<double>(point.launch.in_flight);
  const double in_flight =
      std::min(accesses, threads * per_thread) * moved / accesses / static_cast<double>(point.launch.passes);
  const double latency_ns = 1000 * target.dram_latency_cycles.value_or(typical_dram_cycles) / *target.clock_mhz;
  const double needed = peak * latency_ns;
  if (in_flight >= needed || accesses < threads * per_thread) return;
  seen.add_weighted(
      "too_few_in_flight", -in_flight,
      formatted(
          "{} threads with {} each keep {} in flight, and by Little's law DRAM's {} GB/s at {}{:.0f} ns needs {}; "
          "raise the threads, in_flight or the type's width",
          count_text(threads), counted(point.launch.in_flight, "load"), bytes_text(in_flight), count_text(peak),
          target.dram_latency_cycles ? "" : "an assumed ", latency_ns, bytes_text(needed)));
}

}  // namespace

void add_bandwidth_causes(const Observation& seen) {
  const std::optional<double> bandwidth = value_of(seen, "bandwidth_gbs");
  const std::optional<double> time_us = value_of(seen, "time_us");
  const std::optional<double> peak = seen.point.target->dram_peak_gbs;
  if (!bandwidth || !time_us || !peak) return;
  if (*bandwidth > *peak) {
    add_above_peak(seen, *bandwidth, *time_us, *peak);
  } else {
    add_too_few_in_flight(seen, *time_us, *peak);
  }
}

}  // namespace cacheprobe::experiment::findings
