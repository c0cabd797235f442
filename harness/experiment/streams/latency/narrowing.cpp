#include "experiment/streams/latency/narrowing.h"

#include <algorithm>
#include <cmath>

#include "core/support/error.h"
#include "core/support/text.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/predict.h"

namespace cacheprobe::experiment {
namespace {

constexpr double worth_narrowing = 0.1;
constexpr double widest_meaningful = 0.25;
constexpr double model_margin = 0.04;

double width_of_rate(const std::string& name, const Metric& metric) {
  return name.ends_with("_hit_rate") ? metric.max.value_or(0) - metric.min.value_or(0) : 0;
}

// The model errs most at a cache's edge, where it acts as if the cache were of another size. So it is also asked about
// caches an eighth smaller and larger, unless a lone warp leaves the order of accesses nothing to chance.
std::vector<Metrics> plausible_predictions(const Point& point) {
  const bool is_alone = point.launch.blocks * point.launch.warps() == 1;
  const model::LaunchDescription launch = describe_launch(point);
  std::vector<Metrics> predictions;
  for (const std::uint64_t eighths : {7U, 8U, 9U}) {
    if (is_alone && eighths != 8) continue;
    Target target = *point.target;
    target.l1_bytes = target.l1_bytes / 8 * eighths;
    target.l2_bytes = target.l2_bytes / 8 * eighths;
    if (eighths != 8) target.usable_l1_bytes.clear();
    predictions.push_back(model_metrics(point, model::predict(launch, target)));
  }
  return predictions;
}

// Requests that share a fetch from DRAM race for it, and the model lets the later one hit far too often.
bool races_for_fetches(const Point& point) {
  const std::uint64_t lanes = std::min<std::uint64_t>(point.launch.threads, ptx::warp_size);
  return point.any([&](const Stream& stream) {
    return stream.loads() && lanes * stream.addresses.stride < point.target->dram_fetch_bytes;
  });
}

// The probe's own figure always stays inside the range. Returns whether the range has changed.
bool narrow_rate(const std::string& name, Metric& rate, const std::vector<Metrics>& predictions, bool keeps_min) {
  double least = rate.value;
  double most = rate.value;
  for (const Metrics& prediction : predictions) {
    const Metric* predicted = prediction.find(name);
    if (predicted == nullptr) return false;
    least = std::min(least, predicted->value);
    most = std::max(most, predicted->value);
  }
  const double before = width_of_rate(name, rate);
  if (!keeps_min) rate.min = std::max(rate.min.value_or(0), least - model_margin);
  rate.max = std::min(rate.max.value_or(1), most + model_margin);
  return width_of_rate(name, rate) < before;
}

// Returns the rates that it has narrowed.
std::vector<std::string> narrow_by_model(const Point& point, Metrics& metrics) try {
  constexpr int validated_arch = 90;
  const auto is_wide = [](const auto& entry) { return width_of_rate(entry.first, entry.second) > worth_narrowing; };
  if (point.target->arch != validated_arch || std::ranges::none_of(metrics.values, is_wide)) return {};
  const std::vector<Metrics> predictions = plausible_predictions(point);
  std::vector<std::string> names;
  for (auto& entry : metrics.values) {
    const bool keeps_min = entry.first.ends_with("l2_hit_rate") && races_for_fetches(point);
    if (is_wide(entry) && narrow_rate(entry.first, entry.second, predictions, keeps_min)) names.push_back(entry.first);
  }
  return names;
} catch (const Unavailable&) {
  return {};  // The model cannot describe the point, so timing's own ranges stand.
}

// L1's misses go with its hit rate, of which they are another form.
void withdraw_meaningless(Metrics& metrics) {
  constexpr std::string_view l1_rate = "l1_hit_rate";
  for (const auto& [name, rate] : metrics.values) {
    if (width_of_rate(name, rate) <= widest_meaningful) continue;
    const auto least = static_cast<int>(std::floor(100 * rate.min.value_or(0)));
    const auto most = static_cast<int>(std::ceil(100 * rate.max.value_or(1)));
    const std::string reason = formatted("{} tell more than that {}'s hit rate is from {} to {}%", timing_cannot,
                                         name.ends_with(l1_rate) ? "L1" : "L2", least, most);
    metrics.absent[name] = reason;
    if (name.ends_with(l1_rate))
      metrics.absent[name.substr(0, name.size() - l1_rate.size()) + "l2_read_sectors"] = reason;
  }
  std::erase_if(metrics.values, [&](const auto& entry) { return metrics.absent.contains(entry.first); });
}

}  // namespace

ProbeResult narrowed(const Point& point, Metrics timed) {
  const std::vector<std::string> names = narrow_by_model(point, timed);
  withdraw_meaningless(timed);
  const bool shows_any =
      std::ranges::any_of(names, [&](const std::string& name) { return timed.values.contains(name); });
  return {.metrics = std::move(timed), .narrowed_by_model = shows_any};
}

}  // namespace cacheprobe::experiment
