#pragma once

#include <string>
#include <vector>

#include "core/result/metric_kinds.h"
#include "core/result/result.h"
#include "experiment/judge/evidence.h"

namespace cacheprobe::experiment {

// What follows from the config by arithmetic, for the launch and for each phase.
[[nodiscard]] Metrics planned_metrics(const Point& point, const std::vector<Traffic>& traffic);

// The model's counts as metrics, for the launch, each phase and each stream that loads.
[[nodiscard]] Metrics model_metrics(const Point& point, const model::Prediction& prediction);

[[nodiscard]] Metrics predicted_metrics(const Point& point, const Evidence& evidence);

// Every metric from the best source there is, or absent with the reason. `counters` are the config's further ones.
[[nodiscard]] Metrics gather_metrics(const Point& point, const std::vector<std::string>& counters,
                                     const Evidence& evidence, Method method);

// The same for a user's own kernel, which has no plan.
[[nodiscard]] Metrics kernel_metrics(const std::vector<std::string>& counters, const Evidence& evidence, Method method);

constexpr const char* no_activity_monitor = "it takes the activity monitor of a Tegra K1, which root can read";

// The reason for lacking a metric that only a measurement gives.
[[nodiscard]] std::string why_unmeasured(Method method, bool timed);

// What was measured, less the counts of atomics where blocks wait for each other's passes with atomics too.
[[nodiscard]] Metrics measured_metrics(const Point& point, const Evidence& evidence);

// Whether the stream's accesses are among those that the metric is about.
[[nodiscard]] bool concerns(const MetricKind& kind, const Stream& stream);

}  // namespace cacheprobe::experiment
