#include "results/import/mapping.h"

#include "core/result/readings.h"
#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

struct FigurePair {
  const char* first;
  const char* second;
};

// Loads and stores, the most telling first. L2's writes are not among them: a kernel with no store has a few.
constexpr std::array<FigurePair, 7> loads_and_stores{{
    {counters::load_requests, counters::store_requests},
    {"inst_executed_global_loads", "inst_executed_global_stores"},
    {"gld_request", "gst_request"},
    {"smsp__inst_executed_op_global_ld.sum", "smsp__inst_executed_op_global_st.sum"},
    {counters::l1_sectors, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
    {"gld_transactions", "gst_transactions"},
    {"gld_throughput", "gst_throughput"},
}};

// Reads at L2, and the loads that they get compared with.
constexpr std::array<FigurePair, 8> l2_reads_and_loads{{
    {"l2_read_throughput", "gld_throughput"},
    {"l2_read_transactions", "gld_transactions"},
    {"l2_tex_read_throughput", "gld_throughput"},
    {"l2_tex_read_transactions", "gld_transactions"},
    {"l2_l1_read_throughput", "gld_throughput"},
    {"l2_l1_read_transactions", "gld_transactions"},
    {counters::l2_sectors, counters::l1_sectors},
    {"lts__t_sectors_op_read.sum", counters::l1_sectors},
}};

double spread_of_launches(const ProfiledValue& figure) {
  return figure.max.value_or(figure.value) - figure.min.value_or(figure.value);
}

// The figure that counts what the rate is a share of; null if the file lacks it.
const ProfiledValue* size_behind_rate(const ProfiledKernel& kernel, const std::string& rate) {
  static const std::map<std::string, std::string> sizes{
      {"l1_cache_global_hit_rate", "gld_transactions"},
      {"global_hit_rate", "gld_transactions"},
      {"tex_cache_hit_rate", "tex_cache_transactions"},
      {"l2_l1_read_hit_rate", "l2_l1_read_transactions"},
      {"l2_tex_read_hit_rate", "l2_tex_read_transactions"},
      {"l2_tex_write_hit_rate", "l2_tex_write_transactions"},
      {"l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct", counters::l1_sectors},
      {"l1tex__t_sector_hit_rate.pct", "l1tex__t_sectors.sum"},
      {"lts__t_sector_hit_rate.pct", "lts__t_sectors.sum"},
  };
  return sizes.contains(rate) ? kernel.find(sizes.at(rate)) : nullptr;
}

// Whether the profiler's figure of that name is a hit rate, in percent.
bool is_profiled_hit_rate(const std::string& name, const ProfiledValue& figure) {
  const std::string lower = lowercase(name);
  return figure.unit == "%" &&
         (lower.find("hit_rate") != std::string::npos || lower.find("hit rate") != std::string::npos);
}

bool above_zero(const ProfiledKernel& kernel, const std::string& name) {
  return kernel.find(name) != nullptr && kernel.find(name)->value > 0;
}

std::string figure_text(const ProfiledKernel& kernel, const std::string& name) {
  const ProfiledValue& figure = *kernel.find(name);
  if (figure.unit == "%") return formatted("{} ({:.5g}%)", name, figure.value);
  if (figure.unit.ends_with("/s")) return formatted("{} ({:.5g} {})", name, figure.value, figure.unit);
  return formatted("{} ({})", name, count_text(figure.value));
}

void add_l2_reads(std::vector<Finding>& findings, const ProfiledKernel& kernel, const Metrics& metrics) {
  if (metrics.find("l2_hit_rate") != nullptr) return;
  for (const auto& [reads, loads] : l2_reads_and_loads) {
    if (!above_zero(kernel, reads)) continue;
    const std::string beside =
        above_zero(kernel, loads) ? formatted("how near it is to {}", figure_text(kernel, loads)) : "its size";
    findings.push_back(
        {"l2_reads_include_misses",
         formatted("{} is the traffic into L2 and counts hits and misses alike, so {} says nothing about what L2 "
                   "cached. An L2 read hit rate would, or the bytes read from DRAM, or on a chip with neither counter "
                   "the latency of each load",
                   figure_text(kernel, reads), beside)});
    return;
  }
}

void add_stores(std::vector<Finding>& findings, const ProfiledKernel& kernel) {
  const ChipFamily family = chip_family(kernel);
  for (const auto& [loads, stores] : loads_and_stores) {
    const ProfiledValue* loaded = kernel.find(loads);
    const ProfiledValue* stored = kernel.find(stores);
    if (loaded == nullptr || stored == nullptr) continue;
    // Pascal counts 2 load transactions for a kernel with no load, and 16 for a load where a store has 4.
    const bool skewed = std::string_view(loads) == "gld_transactions" &&
                        (family == ChipFamily::maxwell || family == ChipFamily::unified);
    if (stored->value <= 0 || loaded->value <= (skewed ? 2 : 0) || kernel.is_zero("gld_requested_throughput")) return;
    std::string ratio;
    if (loaded->unit == stored->unit) ratio = formatted(", a ratio of {:.4g} to 1", loaded->value / stored->value);
    if (skewed) ratio += ", though Maxwell and Pascal count more transactions for a load than for a store";
    findings.push_back({"kernel_also_stored",
                        formatted("the kernel stored as well as loaded: {} against {}{}. If it was meant only to load, "
                                  "this is not the kernel that was meant",
                                  figure_text(kernel, loads), figure_text(kernel, stores), ratio)});
    return;
  }
}

void add_rates_with_writes(std::vector<Finding>& findings, const ProfiledKernel& kernel) {
  const auto no_stores = [&](const FigurePair& pair) { return kernel.is_zero(pair.second); };
  if (std::ranges::any_of(loads_and_stores, no_stores)) return;
  std::vector<std::string> names{"lts__t_sector_hit_rate.pct", "l1tex__t_sector_hit_rate.pct", "L2 Hit Rate",
                                 "L1/TEX Hit Rate", "l2_tex_hit_rate"};
  const ChipFamily family = chip_family(kernel);
  if (family >= ChipFamily::unified) names.emplace_back("tex_cache_hit_rate");
  if (family == ChipFamily::volta) names.emplace_back("global_hit_rate");
  std::vector<std::string> rates;
  for (const std::string& name : names) {
    if (above_zero(kernel, name)) rates.push_back(figure_text(kernel, name));
  }
  if (rates.empty()) return;
  findings.push_back({"hit_rate_includes_writes",
                      formatted("writes count in {}, and can count as hits: such a rate may say 50% for a copy in "
                                "which no load hits",
                                joined(rates, " and "))});
}

void add_kepler_l1(std::vector<Finding>& findings, const ProfiledKernel& kernel, const Metrics& metrics) {
  const ChipFamily family = chip_family(kernel);
  // Only Fermi and Kepler have this metric.
  if (!kernel.is_zero("l1_cache_global_hit_rate") || metrics.find("l1_hit_rate") == nullptr) return;
  if (family != ChipFamily::kepler && family != ChipFamily::unknown) return;
  findings.push_back({"kepler_skips_l1",
                      "on Kepler, global loads skip L1 unless the kernel is built with -Xptxas -dlcm=ca, and on its "
                      "first chips even then, so an L1 hit rate of 0% is no sign that the data is not reused"});
}

void add_impossible_rates(std::vector<Finding>& findings, const ProfiledKernel& kernel, const MappedMetrics& mapped) {
  const auto with_percent = [](const auto& rate) { return formatted("{} ({:.5g}%)", rate.first, rate.second); };
  std::vector<std::string> rates = transformed(mapped.impossible_rates, with_percent);
  for (const auto& [name, figure] : kernel.values) {
    if (!is_profiled_hit_rate(name, figure) || !exceeds_100_percent(figure)) continue;
    rates.push_back(figure.value > 100 ? figure_text(kernel, name)
                                       : formatted("{} (up to {:.5g}%)", name, *figure.max));
  }
  if (rates.empty()) return;
  findings.push_back({"impossible_rate",
                      formatted("no hit rate can be above 100%, so do not rely on {}: the hits and the sectors are of "
                                "different passes, or include background traffic",
                                joined(rates, " or "))});
}

void add_means_of_rates(std::vector<Finding>& findings, const ProfiledKernel& kernel) {
  std::vector<std::string> rates;
  for (const auto& [name, figure] : kernel.values) {
    if (is_profiled_hit_rate(name, figure) && judge_mean_of_rates(kernel, name) != MeanOfRates::sound)
      rates.push_back(figure_text(kernel, name));
  }
  if (rates.empty()) return;
  findings.push_back({"mean_of_rates",
                      formatted("in {}, each launch weighs the same. Over launches of unequal size such a mean is not "
                                "the share of all sectors that hit, which may be anywhere from its min to its max",
                                joined(rates, " and "))});
}

}  // namespace

bool exceeds_100_percent(const ProfiledValue& rate) { return rate.max.value_or(rate.value) > 100; }

MeanOfRates judge_mean_of_rates(const ProfiledKernel& kernel, const std::string& rate) {
  constexpr double harmless_points = 0.5;
  const double points = spread_of_launches(*kernel.find(rate));
  if (points <= harmless_points) return MeanOfRates::sound;
  const ProfiledValue* size = size_behind_rate(kernel, rate);
  if (size == nullptr) return MeanOfRates::of_unknown_sizes;
  // The error is the covariance of rate and size over the mean size, and a covariance is at most a quarter of the
  // product of the two spreads.
  const double most_covariance = points * spread_of_launches(*size) / 4;
  return most_covariance <= harmless_points * size->value ? MeanOfRates::sound : MeanOfRates::of_unequal_sizes;
}

std::vector<Finding> profile_findings(const ProfiledKernel& kernel, const MappedMetrics& mapped) {
  std::vector<Finding> findings;
  add_impossible_rates(findings, kernel, mapped);
  add_means_of_rates(findings, kernel);
  add_l2_reads(findings, kernel, mapped.metrics);
  add_stores(findings, kernel);
  add_rates_with_writes(findings, kernel);
  add_kepler_l1(findings, kernel, mapped.metrics);
  return findings;
}

}  // namespace cacheprobe::results
