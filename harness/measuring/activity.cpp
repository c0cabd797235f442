#include "measuring/activity.h"

#include <system_error>

#include "core/support/clock.h"
#include "core/support/decimal.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace cacheprobe::measuring {
namespace {

// The file gives busy cycles in kHz. A 64-bit bus moves data twice in each.
constexpr double bytes_in_a_cycle = 16;

double bytes_a_second(const std::filesystem::path& file) {
  return parse_decimal(trimmed(read_file(file, 64))).value_or(0) * 1000 * bytes_in_a_cycle;
}

}  // namespace

std::optional<ActivityMonitor> ActivityMonitor::of(const Target& target) try {
  if (target.arch != 32) return std::nullopt;
  const std::string chosen = environment_variable("CACHEPROBE_ACTMON");
  const std::filesystem::path file = chosen.empty() ? "/sys/kernel/debug/tegra_actmon/emc/avg_activity" : chosen;
  static_cast<void>(bytes_a_second(file));
  return ActivityMonitor(file, std::chrono::seconds(1));
} catch (const std::system_error&) {
  return std::nullopt;
}

// The figure is a moving average, so only the later half of the window counts.
Metric ActivityMonitor::bytes_of_a_launch(Executor& executor, const Trial& trial) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point started = Clock::now();
  std::vector<double> rates;
  double launches = 0;
  while (rates.size() < 3 || Clock::now() - started < window_) {
    static_cast<void>(executor.time(trial));
    ++launches;
    if (Clock::now() - started >= window_ / 2) rates.push_back(bytes_a_second(file_));
  }
  const double seconds = seconds_since(started);
  for (double& rate : rates) rate *= seconds / launches;
  return summarise(rates, Source::estimate);
}

Metrics ActivityMonitor::estimate(Executor& executor, const Launchable& work) const {
  const char* name = "dram_bytes_estimate";
  const Metric before = bytes_of_a_launch(executor, {&work, Extent::warmup});
  const Metric whole = bytes_of_a_launch(executor, {&work, Extent::whole});
  const Metric net{whole.value - before.value, Source::estimate, {}, {}, whole.uncertainty + before.uncertainty};
  // The two loops differ in more than the kernel, so a small difference between them is no traffic of its own.
  if (net.value <= 2 * net.uncertainty + before.value / 4)
    return {{}, {{name, "it is too little to tell from the rest of the system's traffic"}}};
  return {{{name, net}}, {}};
}

}  // namespace cacheprobe::measuring
