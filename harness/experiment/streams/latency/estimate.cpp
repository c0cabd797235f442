#include "experiment/streams/latency/estimate.h"

#include <cmath>
#include <numeric>

#include "core/support/sizes.h"
#include "core/support/statistics.h"
#include "core/support/text.h"
#include "experiment/streams/latency/shape.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {
namespace {

double real(std::uint64_t count) { return static_cast<double>(count); }

// The sectors that one stream or several loaded.
struct Counts {
  double all = 0;
  Bounded l1_misses;
  Bounded l2_misses;
  double merging = 1;    // L2 may see this many times fewer sectors than missed L1.
  bool tells_l1 = true;  // Whether the calibration tells that level from the next.
  bool tells_l2 = true;

  Counts& operator+=(const Counts& other) {
    all += other.all;
    l1_misses += other.l1_misses;
    l2_misses += other.l2_misses;
    merging = std::max(merging, other.merging);
    tells_l1 = tells_l1 && other.tells_l1;
    tells_l2 = tells_l2 && other.tells_l2;
    return *this;
  }
};

Bounded over_launches(const ProbeReadings& readings, std::size_t stream, const Boundary& boundary) {
  std::vector<double> values;
  Bounded all = boundary.slower_sectors(readings.launches.front()[stream]);
  for (const std::vector<ptx::Timings>& launch : readings.launches) {
    const Bounded one = boundary.slower_sectors(launch[stream]);
    values.push_back(one.value);
    all = {std::min(all.low, one.low), median(values), std::max(all.high, one.high)};
  }
  return all;
}

void widen(Bounded& bounded, double low, double high) {
  bounded.low = std::min(bounded.low, low);
  bounded.high = std::max(bounded.high, high);
}

// Works out where the measured kernel can differ from its probe.
class Bounds {
 public:
  // Earlier phases count towards the working set, since their lines compete for the same room.
  Bounds(const Point& point, const Phase& phase, const ProbeReadings& readings)
      : point_(point),
        launch_(phase.launch),
        schedule_(make_schedule(phase)),
        readings_(readings),
        passes_(real(launch_.passes)),
        in_flight_(real(launch_.blocks * launch_.warps() *
                        (phase.chases() && phase.streams.size() == 1 ? 1 : launch_.in_flight))) {
    const Target& target = *point.target;
    const double resident = real(launch_.blocks_on_busiest_sm(target));
    const std::vector<Phase> phases = point.phases();
    const bool whole_stays = launch_.cache == CacheState::warm || launch_.scope == Scope::block || phases.size() > 1;
    const double wave = whole_stays ? 1 : std::min(1.0, resident * real(target.sms) / real(launch_.blocks));
    std::vector<double> in_l1(point.streams.size());  // Lines of each buffer.
    std::vector<double> in_l2(point.streams.size());
    for (const Phase& earlier : phases) {
      for (const Stream& stream : earlier.streams) {
        if (stream.phase > phase.streams.front().phase && launch_.cache != CacheState::warm) continue;
        const double lines = pieces_touched(stream.addresses, make_schedule(earlier), ptx::line_bytes);
        const double of_a_block =
            real(readings.launches.front()[stream.index].lines) / real(stream.passes * launch_.blocks);
        if (stream.loads() && stays_in_l1(stream.access, point_.target->arch))
          in_l1[stream.buffer] = std::max(in_l1[stream.buffer], std::min(lines, resident * of_a_block));
        in_l2[stream.buffer] = std::max(in_l2[stream.buffer], lines * wave);
      }
    }
    l1_load_ =
        std::accumulate(in_l1.begin(), in_l1.end(), 0.0) * ptx::line_bytes / real(target.l1_room(launch_.carveout));
    l2_load_ = std::accumulate(in_l2.begin(), in_l2.end(), 0.0) * ptx::line_bytes / real(target.l2_bytes);
  }

  [[nodiscard]] Counts of(std::size_t index) const {
    const Stream& stream = point_.streams[index];
    const ptx::Timings& first = readings_.launches.front()[index];
    const Calibration& calibration = readings_.calibrations[index];
    Counts counts{.all = total_sectors(first),
                  .l1_misses = over_launches(readings_, index, calibration.past_l1),
                  .l2_misses = over_launches(readings_, index, calibration.past_l2),
                  .tells_l1 = calibration.past_l1.separates(),
                  .tells_l2 = calibration.past_l2.separates()};
    const double distinct = pieces_touched(stream.addresses, schedule_, sector_bytes);
    // A few elements of an irregular pattern can have far more readers than the average one.
    const bool uneven = !stream.addresses.regular() && counts.all > passes_ * distinct;
    const double readers = uneven || shares_within_phase(point_, stream) ? in_flight_ : counts.all / passes_ / distinct;
    allow_for_sharing(stream, counts, std::clamp(readers, 1.0, in_flight_), counts.all > real(first.lines));
    // Even a lone warp's probe has been 10 points off at the edge of L1.
    if (in_flight_ > 1 || !stream.chases()) allow_for_order(stream, counts, distinct);
    allow_for_pace(stream, counts, distinct);
    counts.l1_misses.low = std::max(counts.l1_misses.low, 0.0);
    counts.l2_misses.low = std::max(counts.l2_misses.low, 0.0);
    counts.l1_misses.high = std::min(counts.l1_misses.high, counts.all);
    counts.l2_misses.high = std::min(counts.l2_misses.high, counts.l1_misses.high);
    return counts;
  }

 private:
  void allow_for_sharing(const Stream& stream, Counts& counts, double readers, bool several_sectors) const {
    // A slow load missed in at least one sector, and may only have waited for another block's miss.
    const bool owner = owns_its_lines(stream, launch_) && !shares_within_phase(point_, stream);
    const double mixed = !owner && several_sectors ? ptx::line_bytes / sector_bytes : 1;
    const double waited = launch_.blocks > 1 ? std::min(readers, real(launch_.blocks)) * (owner ? 1 : 2) : 1;
    if (stays_in_l1(stream.access, point_.target->arch)) counts.l1_misses.low /= mixed * waited;
    counts.l2_misses.low /= mixed * waited;
    // Requests in flight for one sector merge, and a fetch or a prefetch that is still on its way may not serve them.
    counts.merging = readers;
    const bool prefetches = stream.access.policy.has("L2::256B");
    if (in_flight_ > 1 && (!owner || prefetches)) counts.l2_misses.high *= 2;
    if (in_flight_ > 1 && prefetches) counts.l2_misses.low /= 2;
    // Among many blocks, up to three loads in a hundred are taken for another level's.
    const double mistaken = launch_.blocks > 1 ? 0.03 * counts.all : 0;
    if (stays_in_l1(stream.access, point_.target->arch)) counts.l1_misses.low -= mistaken;
    counts.l1_misses.high += mistaken;
    counts.l2_misses.low -= mistaken;
  }

  [[nodiscard]] bool follows_another(const Stream& stream) const {
    return point_.any([&](const Stream& other) {
      return other.index != stream.index && other.buffer == stream.buffer && other.phase <= stream.phase;
    });
  }

  [[nodiscard]] bool reads_again(const Stream& stream, const Counts& counts, double distinct) const {
    return follows_another(stream) || launch_.passes + launch_.warmup > 1 || counts.all > 2 * distinct;
  }

  // Near a cache's capacity the probe, even of one thread, keeps up to 1.5 points more or less than the kernel.
  // In L2 it has only been seen to keep less.
  void allow_for_pace(const Stream& stream, Counts& counts, double distinct) const {
    if (!reads_again(stream, counts, distinct)) return;
    const double margin = 0.015 * counts.all;
    if (stays_in_l1(stream.access, point_.target->arch) && l1_load_ > l1_edge_begins && l1_load_ < l1_edge_ends)
      widen(counts.l1_misses, counts.l1_misses.value - margin, counts.l1_misses.value + margin);
    const bool at_edge = l2_load_ > l2_edge_begins && l2_load_ < l2_edge_ends;
    if (at_edge) widen(counts.l2_misses, counts.l2_misses.value - margin, counts.l2_misses.value);
    // Where the lines compete with others that L2 started with, it has been 9 points off, either way.
    const bool starts_empty = launch_.cache == CacheState::cold && point_.target->can_empty_l2();
    if (!starts_empty && (at_edge || evicts_first(stream.access.policy))) {
      const double room = 0.1 * counts.l1_misses.value;
      widen(counts.l2_misses, counts.l2_misses.value - room, counts.l2_misses.value + room);
    }
  }

  // Near a cache's capacity, which lines stay depends on how far the warps drift apart.
  void allow_for_order(const Stream& stream, Counts& counts, double distinct) const {
    const Policy& policy = stream.access.policy;
    const bool rereads = reads_again(stream, counts, distinct);
    const double first_touch = follows_another(stream) || launch_.warmup > 0 ? 0 : distinct;
    if (rereads && stays_in_l1(stream.access, point_.target->arch) && l1_load_ > l1_edge_begins) {
      if (l1_load_ < l1_edge_ends) widen(counts.l1_misses, first_touch, counts.all);
      // An evict-first stream keeps some of its lines whatever its size.
      if (evicts_first(policy) || readings_.waves_differ)
        widen(counts.l1_misses, counts.all * (1 - 1 / l1_load_), counts.all);
    }
    const bool warm = launch_.cache == CacheState::warm;
    // Even within one block, order moves the share of evict-first lines that L2 keeps by a few points.
    if (rereads && evicts_first(policy) && l2_load_ > l2_edge_begins)
      widen(counts.l2_misses, counts.l2_misses.value - 0.04 * counts.all, counts.l2_misses.value + 0.04 * counts.all);
    if ((rereads || warm) && launch_.blocks > 1 && l2_load_ > l2_edge_begins) {
      if (l2_load_ < l2_edge_ends) widen(counts.l2_misses, warm ? 0 : first_touch, counts.all);
      if (evicts_first(policy) || readings_.waves_differ)
        widen(counts.l2_misses, counts.l1_misses.low * (1 - 1 / l2_load_), counts.all);
    }
  }

  // Working sets, in nominal sizes, between which the order of accesses was seen to move a hit rate.
  static constexpr double l1_edge_begins = 0.75;
  static constexpr double l1_edge_ends = 1.9;
  static constexpr double l2_edge_begins = 0.4;
  static constexpr double l2_edge_ends = 1.9;

  const Point& point_;
  const Launch& launch_;
  Schedule schedule_;
  const ProbeReadings& readings_;
  double passes_;
  double in_flight_;    // Requests, over the whole grid.
  double l1_load_ = 0;  // The working set over the cache's nominal size.
  double l2_load_ = 0;
};

Metric latency_metric(double low, double value, double high) {
  return {value, Source::latency, std::min(low, value), std::max(high, value)};
}

void add_rates(Metrics& metrics, const std::string& prefix, const Counts& counts) {
  const Bounded& l1 = counts.l1_misses;
  const Bounded& l2 = counts.l2_misses;
  const std::string l2_rate = prefix + "l2_hit_rate";
  if (!counts.tells_l1) {
    for (const char* name : {"l1_hit_rate", "l2_read_sectors", "l2_hit_rate"})
      metrics.absent[prefix + name] = formatted("{} tell L1 from L2 under this launch", timing_cannot);
    return;
  }
  metrics.values[prefix + "l1_hit_rate"] =
      latency_metric(1 - l1.high / counts.all, 1 - l1.value / counts.all, 1 - l1.low / counts.all);
  const double fewest = std::floor(l1.low / counts.merging);
  metrics.values[prefix + "l2_read_sectors"] = latency_metric(fewest, l1.value, std::ceil(l1.high));
  if (l1.value == 0) {
    metrics.absent[l2_rate] = "no load reached L2";
  } else if (l1.low == 0 && l1.value < counts.all / 100) {
    metrics.absent[l2_rate] = "too few loads were slow to tell them from delayed L1 hits";
  } else {
    const Metric rate = latency_metric(l2.high < fewest ? 1 - l2.high / fewest : 0,
                                       1 - std::min(1.0, l2.value / l1.value), 1 - l2.low / l1.high);
    if (counts.tells_l2 && *rate.max - *rate.min < 0.99) {
      metrics.values[l2_rate] = rate;
    } else {
      metrics.absent[l2_rate] = formatted("{} tell how many loads L2 served under this launch", timing_cannot);
    }
  }
}

}  // namespace

Metrics latency_metrics(const Point& point, const ProbeReadings& readings) {
  const std::vector<Phase> phases = point.phases();
  Metrics metrics;
  Counts total;
  for (const Phase& phase : phases) {
    if (!phase.loads()) continue;
    const Bounds bounds(point, phase, readings);
    Counts of_phase;
    for (const Stream& stream : phase.streams) {
      if (!stream.loads()) continue;
      const Counts counts = bounds.of(stream.index);
      add_rates(metrics, stream.name + ".", counts);
      of_phase += counts;
    }
    if (phases.size() > 1) add_rates(metrics, phase.name() + ".", of_phase);
    total += of_phase;
  }
  add_rates(metrics, "", total);
  return metrics;
}

}  // namespace cacheprobe::experiment
