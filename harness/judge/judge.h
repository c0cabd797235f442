#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "judge/result.h"
#include "latency/estimate.h"
#include "measure/measure.h"
#include "model/model.h"
#include "plan/plan.h"
#include "plan/traffic.h"

namespace cacheprobe {

// All that the earlier stages found out about one point.
struct Evidence {
  KernelAudit audit;
  std::vector<Traffic> traffic;  // For each stream. Empty when only the audit was asked for.
  Measurement measurement;       // Empty without a GPU.
  std::uint32_t host_checksum = 0;
  TwinResult twin;
  std::optional<Prediction> prediction;
  std::string unpredictable;  // Why the model gave none.
};

// Holds the witnesses against the plan, and the metrics against the expectations.
[[nodiscard]] PointResult judge_point(const Plan& plan, const PlannedPoint& planned, const Evidence& evidence,
                                      const Conditions& conditions);

// For people: "93.75%", "16 KiB".
[[nodiscard]] std::string metric_text(const std::string& metric, double value);

}  // namespace cacheprobe
