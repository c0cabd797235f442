#pragma once

#include "experiment/streams/latency/estimate.h"

namespace cacheprobe::experiment {

// Takes the hit rates of latency_metrics(). Where the model is validated, it narrows a wide range to what the probe and
// the model make of it. Then it withdraws each rate whose range is still too wide to mean anything.
[[nodiscard]] ProbeResult narrowed(const Point& point, Metrics timed);

}  // namespace cacheprobe::experiment
