#pragma once

#include "core/result/metrics.h"
#include "experiment/streams/point.h"
#include "model/model.h"

namespace cacheprobe::experiment {

// The model's counts as metrics, for the launch, each phase and each stream that loads.
[[nodiscard]] Metrics model_metrics(const Point& point, const model::Prediction& prediction);

}  // namespace cacheprobe::experiment
