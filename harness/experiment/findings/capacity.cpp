// How a working set compares with a cache's capacity.
#include <numeric>
#include <set>

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "experiment/findings/rules.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment::findings {
namespace {

enum class Level { l1, l2 };

// The share of a point's sectors that hit in a level or a nearer one, where the point reads its data again.
struct HitShare {
  double share = 0;
  double at_most = 0;   // The upper end of its uncertainty.
  double possible = 0;  // What it would be if all the data fitted.

  [[nodiscard]] bool falls_short() const { return at_most < possible - 0.15; }
};

std::optional<HitShare> hit_share_of(const Observation& seen, Level level) {
  const Point& point = seen.point;
  const Metric* l1 = seen.metrics.find("l1_hit_rate");
  const Metric* l2 = seen.metrics.find("l2_hit_rate");
  // The rule does not cover several phases, an operation with other counters, or a stream that this level does not
  // cache.
  const auto is_out_of_scope = [&](const Stream& stream) {
    return stream.phase != point.streams.front().phase || stream.has_further_op() ||
           stream.access.policy.empties_l1() ||
           (level == Level::l1 ? stream.loads() && !stays_in_l1(stream.access, point.target->arch) : stream.pinned());
  };
  if (l1 == nullptr || point.any(is_out_of_scope)) return std::nullopt;
  const bool primed = point.launch.warmup > 0 || (level == Level::l2 && point.launch.cache == CacheState::warm);
  const double possible = primed ? 1 : 1 - 1 / static_cast<double>(point.streams.front().passes);
  if (level == Level::l1) return HitShare{.share = l1->value, .at_most = most_of(*l1), .possible = possible};
  if (l2 == nullptr) return HitShare{.share = l1->value, .at_most = most_of(*l1), .possible = most_of(*l1)};
  const auto in_either = [](double l1_rate, double l2_rate) { return 1 - (1 - l1_rate) * (1 - l2_rate); };
  return HitShare{
      .share = in_either(l1->value, l2->value), .at_most = in_either(most_of(*l1), most_of(*l2)), .possible = possible};
}

// It counts whole lines, since both caches allocate by the line. For L1 it is the working set of one SM.
double working_set_bytes(const Point& point, Level level, double running) {
  const Phase phase = point.phases().front();
  const auto blocks = static_cast<double>(point.launch.blocks);
  double share = point.launch.cache == CacheState::warm && level == Level::l2 ? 1 : running / blocks;
  if (level == Level::l1) share /= std::min(blocks, static_cast<double>(point.target->sms));
  std::vector<double> by_buffer(point.streams.size());
  for (const Stream& stream : point.streams) {
    const Addresses& at = stream.addresses;
    const Schedule schedule = schedule_of(phase, stream);
    const double repeats = static_cast<double>(schedule.accesses * schedule.copies) /
                           static_cast<double>(std::min(at.accesses, at.elements()));
    const double lines = pieces_touched(at, schedule, ptx::line_bytes) * std::min(1.0, share * repeats);
    by_buffer[stream.buffer] = std::max(by_buffer[stream.buffer], lines);
  }
  return std::accumulate(by_buffer.begin(), by_buffer.end(), 0.0) * ptx::line_bytes;
}

double nominal_bytes(const Point& point, Level level) {
  const Target& target = *point.target;
  return static_cast<double>(level == Level::l1 ? target.l1_room(point.launch.carveout) : target.l2_bytes);
}

// Each partition of a split L2 keeps its own copy of what its SMs read.
double effective_bytes(const Point& point, Level level) {
  return nominal_bytes(point, level) / (level == Level::l1 ? 1 : static_cast<double>(point.target->l2_partitions));
}

// Whether `bytes` is between nearly filling the level and `times` its size.
bool is_near_capacity(const Point& point, Level level, double bytes, double times) {
  return bytes >= 0.7 * effective_bytes(point, level) && bytes <= times * nominal_bytes(point, level);
}

// `fitted_before` says that the next smaller size did fit. A coarse sweep may then be well past the capacity.
void add_outgrown(const Observation& seen, Level level, const HitShare& hits, bool fitted_before) {
  const Target& target = *seen.point.target;
  const double bytes = working_set_bytes(seen.point, level, running_blocks(seen));
  if (!is_near_capacity(seen.point, level, bytes, fitted_before ? 8 : 2)) return;
  const double nominal = nominal_bytes(seen.point, level);
  const std::string id = level == Level::l1 ? "outgrew_l1" : "outgrew_l2";
  std::string text =
      level == Level::l1
          ? formatted("a working set of {} on an SM has outgrown L1, which has under {}: {:.0f}% of the loads hit",
                      bytes_text(bytes), bytes_text(nominal), 100 * hits.share)
          : formatted("a working set of {} has outgrown L2, which has {}{}: the caches serve {:.0f}% of the loads",
                      bytes_text(bytes), bytes_text(nominal),
                      target.l2_partitions > 1 ? " in two partitions that copy each other's lines" : "",
                      100 * hits.share);
  text += formatted(", where a set that fits gives {:.0f}%", 100 * hits.possible);
  seen.add({.id = id, .text = text, .topic = id + target.name, .weight = -bytes});
}

std::set<const Observation*> after_a_size_that_fits(const std::vector<Observation>& observations,
                                                    const std::vector<std::string>& axes, Level level) {
  std::set<const Observation*> found;
  for (const std::string& axis : axes) {
    if (!axis.ends_with(".size")) continue;
    for (Family family : families_along(axis, observations, axes)) {
      std::stable_sort(family.begin(), family.end(), [&](const Observation* a, const Observation* b) {
        return *a->point.param(axis) < *b->point.param(axis);
      });
      for (std::size_t i = 1; i < family.size(); ++i) {
        const std::optional<HitShare> before = hit_share_of(*family[i - 1], level);
        if (before && !before->falls_short()) found.insert(family[i]);
      }
    }
  }
  return found;
}

}  // namespace

// A block makes all its passes before it gives up its slot, so only the data of one wave is read again at a time.
void add_waves(const Observation& seen) {
  const Point& point = seen.point;
  const double running = running_blocks(seen);
  const auto blocks = static_cast<double>(point.launch.blocks);
  if (running == blocks || point.launch.warmup + point.streams.front().passes == 1) return;
  for (const Level level : {Level::l1, Level::l2}) {
    const std::optional<HitShare> hits = hit_share_of(seen, level);
    if (!hits || hits->share < 0.1) continue;
    const double whole = working_set_bytes(point, level, blocks);
    const double at_a_time = working_set_bytes(point, level, running);
    if (whole < effective_bytes(point, level) || at_a_time > 0.9 * whole) continue;
    seen.add_weighted(
        "runs_in_waves", hits->share * whole,
        formatted("only {} of the {} blocks run at once and each makes all its passes, so {} has to hold {} at a time "
                  "and not {}; for passes over all of it, set launch.blocks = \"fill\"",
                  count_text(running), count_text(blocks), level == Level::l1 ? "an SM's L1" : "L2",
                  bytes_text(at_a_time), bytes_text(whole)));
    return;
  }
}

// L2 picks a line's set by its physical address, so some sets fill before others.
void add_placement(const Observation& seen) {
  const std::optional<HitShare> hits = hit_share_of(seen, Level::l2);
  const Metric* rate = seen.metrics.find("l2_hit_rate");
  if (!hits || rate == nullptr || rate->source == Source::model) return;
  if (rate->value < 0.01 || hits->at_most > hits->possible - 0.01) return;
  const double bytes = working_set_bytes(seen.point, Level::l2, running_blocks(seen));
  if (!is_near_capacity(seen.point, Level::l2, bytes, 2)) return;
  seen.add({.id = "placement_matters",
            .text = "L2 holds only part of the data, and how much depends on its physical addresses, so another "
                    "run can differ by more than the uncertainty; sweep the offset in steps of 64MiB to see by "
                    "how much"});
}

void add_outgrown_levels(const std::vector<Observation>& observations, const std::vector<std::string>& axes) {
  for (const Level level : {Level::l1, Level::l2}) {
    const std::set<const Observation*> next_up = after_a_size_that_fits(observations, axes, level);
    for (const Observation& seen : observations) {
      const std::optional<HitShare> hits = hit_share_of(seen, level);
      if (hits && hits->falls_short()) add_outgrown(seen, level, *hits, next_up.contains(&seen));
    }
  }
}

}  // namespace cacheprobe::experiment::findings
