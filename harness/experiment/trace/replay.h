#pragma once

#include "core/target/cache_state.h"
#include "core/target/target.h"
#include "experiment/trace/indexed_trace.h"
#include "experiment/trace/trace_prediction.h"

namespace cacheprobe::experiment {

// Runs a trace of the point's launch through the target's caches, under the point's policies. `code` is the kernel as
// the target would run it. Any number of threads may call it at once. Throws Unavailable with the reason for no figure.
[[nodiscard]] TracePrediction replay_trace(const IndexedTrace& trace, const KernelPoint& point, const Variant& code,
                                           const Target& target, CacheState cache);

}  // namespace cacheprobe::experiment
