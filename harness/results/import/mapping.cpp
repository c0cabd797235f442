#include "results/import/mapping.h"

#include "core/result/metric_kinds.h"
#include "core/result/readings.h"
#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "core/target/architecture.h"

namespace cacheprobe::results {
namespace {

Metric scaled_metric(const ProfiledValue& figure, double times = 1, double over = 1) {
  Metric metric{figure.value * times / over, Source::counter};
  if (figure.min) metric.min = *figure.min * times / over;
  if (figure.max) metric.max = *figure.max * times / over;
  return metric;
}

// For each of our metrics, the first value holds, and failing that the first reason.
struct Mapper {
  void mark_absent(const std::string& ours, const std::string& reason) {
    if (!mapped.metrics.values.contains(ours)) mapped.metrics.absent.emplace(ours, reason);
  }

  // Says why a profiler's figure that is easily taken for ours is not it.
  void mark_unlike(const std::string& ours, const std::string& theirs, const std::string& how) {
    if (kernel.lists(theirs)) mark_absent(ours, formatted("{} is not the same: it {}", theirs, how));
  }

  void set(const std::string& ours, const Metric& metric, const std::vector<std::string>& origins) {
    if (!mapped.metrics.values.emplace(ours, metric).second) return;
    mapped.metrics.absent.erase(ours);
    mapped.origins[ours] = origins;
  }

  // Null if the file lacks it, or has it in a form that is of no use; the latter becomes the reason for `ours`.
  const ProfiledValue* usable(const std::string& ours, const std::string& theirs,
                              const std::vector<std::string>& units = {"", "sector", "request"}) {
    if (kernel.absent.contains(theirs))
      mark_absent(ours, formatted("it needs {}, and {}", theirs, kernel.absent.at(theirs)));
    const ProfiledValue* figure = kernel.find(theirs);
    if (figure == nullptr || (figure->value >= 0 && contains(units, figure->unit))) return figure;
    mark_absent(ours, figure->value < 0
                          ? theirs + " is negative"
                          : formatted("the unit of {} is `{}` and not `{}`", theirs, figure->unit, units.back()));
    return nullptr;
  }

  void count(const std::string& ours, const std::string& theirs, double scale = 1) {
    if (const ProfiledValue* figure = usable(ours, theirs)) set(ours, scaled_metric(*figure, scale), {theirs});
  }

  void bytes(const std::string& ours, const std::string& theirs, const std::string& unit) {
    if (const ProfiledValue* figure = usable(ours, theirs, {unit})) set(ours, scaled_metric(*figure), {theirs});
  }

  // nvprof prints 0% for a rate of nothing, which `traffic` can show.
  void percentage(const std::string& ours, const std::string& theirs, const std::vector<std::string>& traffic) {
    const ProfiledValue* figure = usable(ours, theirs, {"%"});
    if (figure == nullptr) return;
    for (const std::string& name : traffic) {
      if (kernel.is_zero(name))
        return mark_absent(ours, formatted("{} is a rate of nothing, as {} is 0", theirs, name));
    }
    if (exceeds_100_percent(*figure))
      return mark_absent(
          ours, formatted("{} reaches {:.5g}%, which is impossible", theirs, figure->max.value_or(figure->value)));
    if (judge_mean_of_rates(kernel, theirs) == MeanOfRates::of_unequal_sizes) {
      return mark_absent(
          ours,
          formatted("{} is a mean over launches of unequal size, and not the share of all sectors that hit", theirs));
    }
    set(ours, scaled_metric(*figure, 1, 100), {theirs});
  }

  // Whether there are more hits than sectors, which then becomes the reason for `ours`.
  bool has_excess_hits(const std::string& ours, double hits, double sectors) {
    if (hits <= sectors) return false;
    mark_absent(ours, formatted("{} hits among {} sectors are impossible", count_text(hits), count_text(sectors)));
    mapped.impossible_rates[ours] = 100 * hits / sectors;
    return true;
  }

  const ProfiledKernel& kernel;
  MappedMetrics mapped = {};
};

// Before Maxwell, loads reach L2 through L1 or through the texture cache, and each way has its own metrics.
void map_two_ways_to_l2(Mapper& map) {
  const std::array texture{"l2_tex_read_transactions", "l2_texture_read_transactions", "l2_tex_read_throughput",
                           "l2_texture_read_throughput"};
  if (std::ranges::any_of(texture, [&](const char* name) { return map.kernel.is_zero(name); })) {
    map.count("l2_read_sectors", "l2_l1_read_transactions");
    map.percentage("l2_hit_rate", "l2_l1_read_hit_rate", {"l2_l1_read_transactions", "l2_l1_read_throughput"});
  }
  const std::string by_l1 =
      "leaves out reads through the texture cache, and the file does not show that there were none";
  const std::string by_texture = "has only the texture cache's reads before Maxwell, and this chip may be older";
  map.mark_unlike("l2_read_sectors", "l2_l1_read_transactions", by_l1);
  map.mark_unlike("l2_hit_rate", "l2_l1_read_hit_rate", by_l1);
  map.mark_unlike("l2_read_sectors", "l2_tex_read_transactions", by_texture);
  map.mark_unlike("l2_hit_rate", "l2_tex_read_hit_rate", by_texture);
}

void map_nvprof(Mapper& map) {
  const ChipFamily family = chip_family(map.kernel);
  map.percentage("l1_hit_rate", "l1_cache_global_hit_rate", {"gld_transactions", "gld_throughput"});
  if (family == ChipFamily::volta) map.count("l1_sectors", "gld_transactions");
  if (family >= ChipFamily::unified) {
    map.count("l2_read_sectors", "l2_tex_read_transactions");
    map.percentage("l2_hit_rate", "l2_tex_read_hit_rate", {"l2_tex_read_transactions", "l2_tex_read_throughput"});
  } else {
    map_two_ways_to_l2(map);
  }
  for (const std::string way : {"dram_read", "dram_write"}) {
    map.bytes(way + "_bytes", way + "_bytes", "");
    map.count(way + "_bytes", way + "_transactions", sector_bytes);
    map.mark_unlike(way + "_bytes", way + "_throughput", "is over a time that the file does not give");
  }
  map.mark_unlike("l1_hit_rate", "global_hit_rate",
                  "includes stores on Volta, and on Maxwell and Pascal shows hits even where L2 supplies every byte");
  map.mark_unlike("l1_sectors", "gld_transactions", "is known to count 32-byte sectors on Volta only");
  map.mark_unlike("load_instructions", "global_load_requests", "can count several requests for one instruction");
  map.mark_unlike("l2_read_sectors", "l2_read_transactions",
                  "includes reads that are no loads, such as of instructions");
  map.mark_unlike("l2_hit_rate", "l2_tex_hit_rate", "includes writes; ask for l2_tex_read_hit_rate");
  map.mark_unlike("load_efficiency", "gld_efficiency", "counts a byte once for each thread that asks for it");
  map.mark_unlike("store_efficiency", "gst_efficiency", "counts a byte once for each thread that writes it");
}

void map_ncu_l1_rate(Mapper& map) {
  const ProfiledValue* hits = map.usable("l1_hit_rate", counters::l1_hits);
  const ProfiledValue* sectors = map.usable("l1_hit_rate", counters::l1_sectors);
  if (sectors != nullptr && sectors->value == 0) return map.mark_absent("l1_hit_rate", "no load reached L1");
  if (hits != nullptr && sectors != nullptr) {
    if (map.has_excess_hits("l1_hit_rate", hits->value, sectors->value)) return;
    map.set("l1_hit_rate", {hits->value / sectors->value, Source::counter}, {counters::l1_hits, counters::l1_sectors});
  }
  map.percentage("l1_hit_rate", "l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct", {});
}

// Blackwell counts its reads of the host's memory apart. They are added where the file has them.
std::optional<Metric> l2_count(Mapper& map, const std::string& ours, const std::string& theirs,
                               std::vector<std::string>& origins) {
  const ProfiledValue* figure = map.usable(ours, theirs);
  if (figure == nullptr) return std::nullopt;
  origins.push_back(theirs);
  const std::string other = counters::of_system_l2(theirs);
  const ProfiledValue* system_sectors = map.kernel.find(counters::of_system_l2(counters::l2_sectors));
  if (system_sectors == nullptr || system_sectors->value == 0) return scaled_metric(*figure);
  const ProfiledValue* rest = map.usable(ours, other);
  if (rest == nullptr) {
    map.mark_absent(ours, formatted("the kernel read the host's memory, so it needs {}", other));
    return std::nullopt;
  }
  origins.push_back(other);
  return Metric{figure->value + rest->value, Source::counter};
}

void map_ncu_l2_sectors(Mapper& map) {
  std::vector<std::string> origins;
  if (const std::optional<Metric> sectors = l2_count(map, "l2_read_sectors", counters::l2_sectors, origins))
    map.set("l2_read_sectors", *sectors, origins);
}

void map_ncu_l2_rate(Mapper& map) {
  const std::string ours = "l2_hit_rate";
  std::vector<std::string> origins;
  const std::optional<Metric> near = l2_count(map, ours, counters::l2_near_hits, origins);
  const std::optional<Metric> sectors = l2_count(map, ours, counters::l2_sectors, origins);
  if (!near || !sectors) return;
  if (sectors->value == 0) return map.mark_absent(ours, "no load reached L2");
  if (map.has_excess_hits(ours, near->value, sectors->value)) return;
  const auto once = [](double value) { return Series{{value}, {0}}; };
  Readings readings;
  readings.hits = {
      {counters::l1_sectors, once(0)}, {counters::l1_hits, once(0)}, {counters::l2_near_hits, once(near->value)}};
  readings.totals = {{counters::load_requests, once(0)}, {counters::l2_sectors, once(sectors->value)}};

  const int arch = profiled_arch(map.kernel.identity);
  constexpr int newest_known_arch = 121;
  const bool one_partition = arch != 0 && arch <= newest_known_arch && !has_split_l2(arch);
  if (!one_partition && !map.kernel.is_zero(counters::l2_far_hits)) {
    const ProfiledValue* far = map.usable(ours, counters::l2_far_hits);
    const Metric* dram = map.mapped.metrics.find("dram_read_bytes");
    if (far == nullptr || dram == nullptr) {
      return map.mark_absent(ours, formatted("this chip may have a far L2 partition, whose hits take {} and {}",
                                             counters::l2_far_hits, counters::dram_reads));
    }
    // A load that hits in the far partition counts there once or twice.
    if (map.has_excess_hits(ours, near->value + far->value / 2, sectors->value)) return;
    readings.hits[counters::l2_far_hits] = once(far->value);
    readings.hits[counters::dram_reads] = once(dram->value / sector_bytes);
    origins.insert(origins.end(), {counters::l2_far_hits, map.mapped.origins.at("dram_read_bytes").front()});
  }
  const Metrics metrics = counter_metrics(readings, {});
  if (const Metric* rate = metrics.find(ours)) return map.set(ours, *rate, origins);
  map.mark_absent(ours, metrics.absent.at(ours));
}

void map_ncu(Mapper& map) {
  map.count("load_instructions", counters::load_requests);
  map.count("store_instructions", counters::store_requests);
  map.count("l1_sectors", counters::l1_sectors);
  map_ncu_l2_sectors(map);
  for (const char* name : {counters::dram_reads, counters::dram_op_reads})
    map.count("dram_read_bytes", name, sector_bytes);
  for (const char* name : {counters::dram_writes, counters::dram_op_writes})
    map.count("dram_write_bytes", name, sector_bytes);
  for (const std::string way : {"read", "write"}) {
    for (const char* stem : {"dram__bytes_", "dram__bytes_op_"})
      map.bytes(formatted("dram_{}_bytes", way), formatted("{}{}.sum", stem, way), "byte");
  }
  map_ncu_l1_rate(map);
  map_ncu_l2_rate(map);
  map.mark_absent("l1_hit_rate", formatted("it needs {} and {}", counters::l1_sectors, counters::l1_hits));
  map.mark_absent("l2_hit_rate", formatted("it needs {} and {}", counters::l2_sectors, counters::l2_near_hits));
  for (const char* name : {"gpu__time_duration.sum", "Duration"})
    map.mark_unlike("time_us", name,
                    "is taken under the profiler, which by default fixes the clocks and flushes caches");
}

}  // namespace

MappedMetrics map_metrics(const ProfiledKernel& kernel, ProfilerTool tool) {
  Mapper map{kernel};
  (tool == ProfilerTool::nvprof ? map_nvprof : map_ncu)(map);
  for (const MetricKind& kind : metric_kinds) {
    if (!kind.of_parts_alone) map.mark_absent(kind.name, "the file has no figure with this meaning");
  }
  // A figure that is spelled like one of ours has been mapped or marked absent above.
  for (const auto& [name, figure] : kernel.values) {
    if (find_metric(name) == nullptr) map.mapped.metrics.values[name] = scaled_metric(figure);
  }
  for (const auto& [name, reason] : kernel.absent) map.mark_absent(name, reason);
  return map.mapped;
}

}  // namespace cacheprobe::results
