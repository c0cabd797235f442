#pragma once

#include "inspect/calls.h"
#include "inspect/inspect.h"

namespace cacheprobe {

// A function's rows, its verdict and the outcome of each of the request's descriptions.
[[nodiscard]] PointResult function_point(const std::string& name, const SassFunction& function, Reach reach,
                                         const InspectRequest& request);

// Of code that could not be audited at all.
[[nodiscard]] PointResult unaudited_point(const std::string& label, const std::string& reason, Status status);

}  // namespace cacheprobe
