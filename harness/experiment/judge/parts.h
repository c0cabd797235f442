#pragma once

#include "core/result/result.h"
#include "experiment/judge/evidence.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// Whether these figures of a user's kernel, or of a part of it, come from its trace.
[[nodiscard]] bool has_modelled_sectors(const Metrics& metrics);

// Lists a point's accesses and buffers with what was counted for them. Those that a config can name also go among the
// point's metrics: `lookup.l2_hit_rate`. `otherwise` is the reason where nothing was counted.
void add_parts(const Point& point, const Evidence& evidence, const std::string& otherwise, PointResult& result);

}  // namespace cacheprobe::experiment
