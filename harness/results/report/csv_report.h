#pragma once

#include "core/result/result.h"

namespace cacheprobe::results {

// A row for each point, and a column for each parameter and metric that any point has.
[[nodiscard]] std::string csv_report(const RunResult& run);

}  // namespace cacheprobe::results
