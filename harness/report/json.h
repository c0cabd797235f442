#pragma once

#include <string>

#include "judge/result.h"

namespace cacheprobe {

// Keys may be added within a schema. None is removed or changes its meaning.
constexpr int result_schema = 1;

[[nodiscard]] std::string json_report(const RunResult& run);

}  // namespace cacheprobe
