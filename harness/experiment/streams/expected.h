#pragma once

#include "code/audit/audit.h"
#include "experiment/streams/kernel.h"

namespace cacheprobe::experiment {

// What the audit must find in the machine code of a generated kernel.
[[nodiscard]] code::ExpectedKernel expected_of(const Kernel& kernel);

}  // namespace cacheprobe::experiment
