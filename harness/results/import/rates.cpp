#include "results/import/mapping.h"

#include "core/result/readings.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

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
  const auto found = sizes.find(rate);
  return found != sizes.end() ? kernel.find(found->second) : nullptr;
}

}  // namespace

bool is_profiled_hit_rate(const std::string& name, const ProfiledValue& figure) {
  const std::string lower = lowercase(name);
  return figure.unit == "%" &&
         (lower.find("hit_rate") != std::string::npos || lower.find("hit rate") != std::string::npos);
}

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

}  // namespace cacheprobe::results
