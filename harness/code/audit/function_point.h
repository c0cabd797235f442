#pragma once

#include "code/audit/inspect.h"
#include "code/sass/listing.h"

namespace cacheprobe::code {

// A function's rows, its verdict and the outcome of each of the request's descriptions.
[[nodiscard]] PointResult function_point(const std::string& name, const SassFunction& function, KernelAudit found,
                                         const InspectRequest& request);

// The point that stands for code which could not be audited at all.
[[nodiscard]] PointResult unaudited_point(const std::string& label, const std::string& reason, Status status);

}  // namespace cacheprobe::code
