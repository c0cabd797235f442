#pragma once

#include "code/audit/inspect.h"
#include "code/sass/listing.h"

namespace cacheprobe::code {

// A function's rows, its verdict and the outcome of each of the request's descriptions.
[[nodiscard]] PointResult function_point(const std::string& name, const SassFunction& function, KernelAudit found,
                                         const InspectRequest& request);

// `label` names a function, or a file whose code could not be audited at all.
[[nodiscard]] PointResult audit_point(const std::string& label, KernelAudit audit, Status status);

}  // namespace cacheprobe::code
