#pragma once

#include <string>

#include "core/result/result.h"

namespace cacheprobe::results {

// Keys may be added within a schema. None is removed or changes its meaning.
constexpr int result_schema = 1;

[[nodiscard]] std::string json_report(const RunResult& run);

}  // namespace cacheprobe::results
