#pragma once

#include "code/audit/calls.h"
#include "code/audit/inspect.h"

namespace cacheprobe::code {

// A function's rows, its verdict and the outcome of each of the request's descriptions.
[[nodiscard]] PointResult function_point(const std::string& name, const SassFunction& function, Reach reach,
                                         const InspectRequest& request);

// Of code that could not be audited at all.
[[nodiscard]] PointResult unaudited_point(const std::string& label, const std::string& reason, Status status);

}  // namespace cacheprobe::code
