#pragma once

#include <vector>

#include "experiment/streams/point.h"
#include "experiment/streams/traffic.h"
#include "model/model.h"

namespace cacheprobe::experiment {

// Throws Unavailable for a point that the model cannot describe.
[[nodiscard]] inline model::Prediction predict_point(const Point& point, const std::vector<Traffic>& planned) {
  return model::predict(point, planned);
}

}  // namespace cacheprobe::experiment
