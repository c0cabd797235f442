#include "core/result/readings.h"

#include <cmath>
#include <stdexcept>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/statistics.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

using Samples = std::vector<double>;

// The share by which L2's sectors can differ between identical launches without showing in their other counts. The
// most that was seen on Hopper is a third of this.
constexpr double launches_differ_by = 0.05;

template <class Function>
Series combined(const Series& a, const Series& b, const Function& function) {
  Series result = a;
  std::transform(a.whole.begin(), a.whole.end(), b.whole.begin(), result.whole.begin(), function);
  std::transform(a.baseline.begin(), a.baseline.end(), b.baseline.begin(), result.baseline.begin(), function);
  return result;
}

double spread(const Samples& samples) {
  return samples.empty() ? 0 : std::ranges::max(samples) - std::ranges::min(samples);
}

// The background is an estimate, and cannot have been more than all that was counted.
Samples less_background(const Series& series) {
  const double background = series.baseline.empty() ? 0 : median(series.baseline);
  return transformed(series.whole, [&](double sample) { return std::max(0.0, sample - background); });
}

// Quartiles, because background traffic comes in bursts that hit a launch now and then and say nothing of the others.
double scatter(const Samples& samples) { return samples.empty() ? 0 : interquartile_range(samples) / 2; }
double uncertainty(const Series& series) { return scatter(series.baseline); }

Metric count_metric(const Series& series, double scale = 1) {
  Samples samples = less_background(series);
  for (double& sample : samples) sample *= scale;
  return summarise(samples, Source::counter, scale * uncertainty(series));
}

bool varies(const Series& series) {
  constexpr double tolerance = 0.005;
  return spread(series.whole) + spread(series.baseline) > tolerance * median(less_background(series));
}

// A miss in the near partition can hit in the far one.
Series l2_hits(const Group& hits) {
  const Series& near = hits.at(counters::l2_near_hits);
  return hits.contains(counters::l2_far_hits) ? combined(near, hits.at(counters::l2_far_hits), std::plus<>()) : near;
}

// A counter of DRAM has two names. Null where the chip has neither.
const Series* dram_series(const Group& hits, const char* name, const char* other_name) {
  return find_mapped(hits, hits.contains(name) ? name : other_name);
}

// A count that had to be worked out, and how far off that can be.
struct DerivedSeries {
  Series series;
  double error = 0;
};

Series l1_misses(const Group& group) {
  return combined(group.at(counters::l1_sectors), group.at(counters::l1_hits), std::minus<>());
}

// The sum of those that were read. None if none was.
std::optional<Series> sum_of_series(const Group& group, std::initializer_list<const char*> names) {
  std::optional<Series> sum;
  for (const char* name : names) {
    if (const Series* series = find_mapped(group, name)) sum = sum ? combined(*sum, *series, std::plus<>()) : *series;
  }
  return sum;
}

double total_count(const Group& group, std::initializer_list<const char*> names) {
  const std::optional<Series> sum = sum_of_series(group, names);
  return sum ? median(less_background(*sum)) : 0;
}

// L2's sectors have to come from other launches than its hits. Where L1's hits vary, as at its edge, that would give
// rates far above 100%. There they are worked out from each launch's own L1 misses, at the measured number of L2
// sectors for a miss.
DerivedSeries l2_sector_series(const Readings& readings) {
  Series own = l1_misses(readings.hits);
  Series rest = readings.totals.at(counters::l2_sectors);
  double per_miss = 0;
  if (!readings.flow.empty()) {
    const Series& sectors = readings.flow.at(counters::l2_sectors);
    const Series misses = l1_misses(readings.flow);
    per_miss = median(combined(sectors, misses, [](double s, double m) { return s / std::max(1.0, m); }).whole);
    // The sectors of bulk copies and textures do not rise and fall with the misses of loads.
    if (total_count(readings.others, {counters::bulk_reads, counters::texture_sectors}) > 0)
      per_miss = std::min(per_miss, 1.0);
    rest = combined(sectors, misses, [&](double s, double m) { return s - per_miss * m; });
  }
  for (double& sample : own.whole) sample = std::round(per_miss * sample + median(rest.whole));
  for (double& sample : own.baseline) sample = std::round(per_miss * sample + median(rest.baseline));
  return {own, scatter(rest.whole) + scatter(rest.baseline)};
}

// A near miss asks the far partition for the whole of its 64-byte fetch, and every sector of that counts as a far hit:
// a stride of 128 would get two hits for each load. So far hits count by the share of all fetched sectors that were
// asked for. Below a half a prefetch is at work, and then a far hit was seen to count from one to four times.
DerivedSeries requested_l2_hits(const Group& hits, const Series& sectors, const Circumstances& circumstances) {
  const Series* dram = dram_series(hits, counters::dram_reads, counters::dram_op_reads);
  DerivedSeries result{l2_hits(hits)};
  if (!hits.contains(counters::l2_far_hits) || dram == nullptr) return result;
  const Samples near = less_background(hits.at(counters::l2_near_hits));
  const Samples far = less_background(hits.at(counters::l2_far_hits));
  const Samples from_dram = less_background(*dram);
  const Samples totals = less_background(sectors);
  const double background = median(result.series.baseline);
  Samples shares;
  for (std::size_t i = 0; i < near.size(); ++i) {
    shares.push_back((totals[i] - near[i]) / std::max(1.0, far[i] + from_dram[i]));
    result.series.whole[i] = background + near[i] + far[i] * std::clamp(shares.back(), 0.5, 1.0);
  }
  constexpr double surely_below_half = 0.45;
  const double far_hits = median(far);
  const double missed = median(totals) - median(near);
  const double for_loads = std::max(0.0, median(from_dram) - circumstances.table_sectors);
  const auto share_with = [&](double fetched) {
    return std::clamp(missed / std::max(1.0, far_hits + fetched), 0.5, 1.0);
  };
  result.error = far_hits * (share_with(for_loads) - share_with(median(from_dram)));
  if ((median(shares) < surely_below_half && median(from_dram) > 0) || circumstances.pinned)
    result.error = far_hits / 2;
  return result;
}

// Each miss reads a sector from DRAM at least, so this much follows from the counters of one launch alone.
std::optional<double> least_l2_rate(const Group& hits, const DerivedSeries& l2_hits,
                                    const Circumstances& circumstances) {
  const Series* dram = dram_series(hits, counters::dram_reads, counters::dram_op_reads);
  const double found = median(less_background(l2_hits.series));
  if (dram == nullptr || circumstances.pinned || found == 0) return std::nullopt;
  return found / (found + median(less_background(*dram)));
}

void widen_to_cover(Metric& rate, double low, double high) {
  rate.min = std::min(low, rate.min.value_or(rate.value));
  rate.max = std::max(high, rate.max.value_or(rate.value));
  rate.uncertainty = std::max({rate.uncertainty, rate.value - low, high - rate.value});
}

// Hits and sectors come from different launches, or have another launch's count taken off, so their ratio can come out
// above 1. Those launches then differ by the excess at least, and the truth may be as far below 1.
Metric limited_to_one(Metric rate, std::optional<double> least) {
  constexpr double background_noise = 0.005;
  const double excess = rate.value - 1;
  if (rate.max) rate.max = std::min(1.0, *rate.max);
  if (excess <= 0) return rate;
  const double mirrored = std::max(0.0, 1 - excess);
  const double low = excess > background_noise ? std::min(mirrored, least.value_or(1)) : mirrored;
  rate.value = std::max(mirrored, least.value_or(1));
  widen_to_cover(rate, low, 1);
  return rate;
}

void add_rate(Metrics& metrics, const char* name, const DerivedSeries& hits, const DerivedSeries& sectors,
              const char* level, std::optional<double> least = {}) {
  const Samples totals = less_background(sectors.series);
  const double total = median(totals);
  const double error = uncertainty(hits.series) + sectors.error;
  if (total == 0) {
    metrics.absent[name] = formatted("no load reached {}", level);
    return;
  }
  if (total <= 2 * error || contains(totals, 0.0)) {
    metrics.absent[name] = formatted("too few loads reached {} to tell them from background traffic", level);
    return;
  }
  Samples rates = less_background(hits.series);
  for (std::size_t i = 0; i < rates.size(); ++i) rates[i] /= totals[i];
  const Metric rate = summarise(rates, Source::counter,
                                (uncertainty(hits.series) + hits.error + median(rates) * sectors.error) / total);
  if (rate.value - 1 > launches_differ_by + rate.uncertainty) {
    metrics.absent[name] = formatted("{}: {} hits of {} sectors in {}", impossible_rate_reason,
                                     count_text(rate.value * total), count_text(total), level);
  } else {
    metrics.values[name] = limited_to_one(rate, least);
  }
}

// Where L1 keeps a part of the data, the launch that gave L2's sectors may also have had more of them than the one
// that gave its hits. That shows as more misses than DRAM can have served.
void allow_for_too_many_sectors(Metrics& metrics, std::optional<double> least) {
  constexpr double dram_noise = 0.001;
  const Metric* l1 = metrics.find("l1_hit_rate");
  const auto l2 = metrics.values.find("l2_hit_rate");
  if (!least || l1 == nullptr || l1->value == 0 || l2 == metrics.values.end()) return;
  const double shortfall = *least - l2->second.value;
  if (shortfall > dram_noise && shortfall < launches_differ_by) widen_to_cover(l2->second, l2->second.value, *least);
}

void add_dram(Metrics& metrics, const char* name, const Series* sectors) {
  if (sectors == nullptr) {
    metrics.absent[name] = "this chip has no DRAM counters";
  } else {
    metrics.values[name] = count_metric(*sectors, sector_bytes);
  }
}

void add_other_accesses(Metrics& metrics, const Group& others) {
  const auto add = [&](const char* name, std::initializer_list<const char*> parts, double scale) {
    if (const std::optional<Series> sum = sum_of_series(others, parts))
      metrics.values[name] = count_metric(*sum, scale);
  };
  add("bulk_read_bytes", {counters::bulk_reads}, sector_bytes);
  add("bulk_write_bytes", {counters::bulk_writes, counters::bulk_reductions}, sector_bytes);
  add("atomic_instructions", {counters::atom_requests, counters::red_requests}, 1);
  add("atomic_sectors", {counters::atom_sectors, counters::red_sectors}, 1);
  add("texture_sectors", {counters::texture_sectors}, 1);
  if (others.contains(counters::texture_hits) && others.contains(counters::texture_sectors)) {
    add_rate(metrics, "texture_hit_rate", {others.at(counters::texture_hits)}, {others.at(counters::texture_sectors)},
             "the texture unit");
  }
  if (metrics.values.at("l1_sectors").value > 0) return;
  if (total_count(others, {counters::texture_sectors}) > 0)
    metrics.absent["l1_hit_rate"] = "it reads through textures, which have texture_hit_rate";
  if (total_count(others, {counters::bulk_reads}) > 0)
    metrics.absent["l1_hit_rate"] = "it reads by bulk copies, which pass L1 by";
}

bool all_finite(const Series& series) {
  const auto finite = [](double sample) { return std::isfinite(sample); };
  return std::ranges::all_of(series.whole, finite) && std::ranges::all_of(series.baseline, finite);
}

// These are as Nsight Compute would show them, background and all. Only earlier passes are taken off.
void add_further(Metrics& metrics, const std::string& name, Series series, bool after_other_passes) {
  if (!after_other_passes) series.baseline.clear();
  if (!all_finite(series)) {
    metrics.absent[name] = "the profiler returned no number for it";
  } else if (after_other_passes && !name.ends_with(".sum")) {
    metrics.absent[name] = "a warm-up or an earlier phase can be taken off a .sum only";
  } else {
    metrics.values[name] = count_metric(series);
  }
}

}  // namespace

bool l1_hits_vary(const Readings& readings) { return varies(l1_misses(readings.hits)); }
bool l2_hits_vary(const Readings& readings) { return varies(l2_hits(readings.hits)); }

Metrics counter_metrics(const Readings& readings, Circumstances circumstances) {
  for (const Group* group : {&readings.hits, &readings.totals, &readings.flow, &readings.stores, &readings.others}) {
    for (const auto& [name, series] : *group) {
      if (!all_finite(series)) throw std::runtime_error(formatted("the profiler returned no number for {}", name));
    }
  }
  Metrics metrics;
  const Group& hits = readings.hits;
  metrics.values["load_instructions"] = count_metric(readings.totals.at(counters::load_requests));
  metrics.values["l1_sectors"] = count_metric(hits.at(counters::l1_sectors));
  add_rate(metrics, "l1_hit_rate", {hits.at(counters::l1_hits)}, {hits.at(counters::l1_sectors)}, "L1");
  add_other_accesses(metrics, readings.others);
  // What DRAM supplies for atomics was fetched for no load, just like an index table.
  circumstances.table_sectors +=
      total_count(readings.others, {counters::atom_sectors, counters::red_sectors, counters::bulk_reductions});
  const DerivedSeries sectors = l2_sector_series(readings);
  Metric& l2_count = metrics.values["l2_read_sectors"] = count_metric(sectors.series);
  l2_count.uncertainty += sectors.error;
  const DerivedSeries requested_hits = requested_l2_hits(hits, sectors.series, circumstances);
  const std::optional<double> least = least_l2_rate(hits, requested_hits, circumstances);
  add_rate(metrics, "l2_hit_rate", requested_hits, sectors, "L2", least);
  allow_for_too_many_sectors(metrics, least);
  // A prefetch is no read by an SM, but its way to the far partition counts like one.
  const bool has_far_hits = hits.contains(counters::l2_far_hits) &&
                            median(less_background(hits.at(counters::l2_far_hits))) > l2_count.value / 100;
  if (circumstances.prefetches && has_far_hits && l2_count.value > 0) {
    metrics.values.erase("l2_hit_rate");
    metrics.absent["l2_hit_rate"] =
        formatted("{}; give the prefetch a phase of its own, or use --counters latency", prefetch_hits_reason);
  }
  add_dram(metrics, "dram_read_bytes", dram_series(hits, counters::dram_reads, counters::dram_op_reads));
  add_dram(metrics, "dram_write_bytes", dram_series(hits, counters::dram_writes, counters::dram_op_writes));
  if (!readings.stores.empty())
    metrics.values["store_instructions"] = count_metric(readings.stores.at(counters::store_requests));
  for (const auto& [name, series] : readings.further)
    add_further(metrics, name, series, circumstances.after_other_passes);
  return metrics;
}

}  // namespace cacheprobe::inline core
