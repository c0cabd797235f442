#pragma once

#include <functional>
#include <string>

#include "core/support/error.h"
#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// Where a dotted key was set.
using Locate = std::function<Location(const std::string& key)>;

// Throws InputError, at the key that is likeliest to be wrong, unless the point's values make sense together.
void check_point(const Point& point, const Locate& where);

}  // namespace cacheprobe::experiment
