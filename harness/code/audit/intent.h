#pragma once

#include "code/ptx/module.h"
#include "code/sass/machine_access.h"

namespace cacheprobe::code {

// Holds a function that was assembled from the module's marked text to what its PTX asked for. Each access gets its
// PTX, its place in the source and a verdict, which for plain C++ is `ok`. One that has no instruction left has a count
// of 0.
[[nodiscard]] std::vector<AccessAudit> audit_intent(const PtxModule& module, const std::string& name,
                                                    const SassFunction& function, const cuda::CubinFacts& cubin);

}  // namespace cacheprobe::code
