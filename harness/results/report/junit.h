#pragma once

#include "core/result/result.h"

namespace cacheprobe::results {

// A suite for each experiment and a case for each point. Whatever is not a pass or a failure is skipped, or with
// `strict` a failure.
[[nodiscard]] std::string junit_report(const RunResult& run, bool strict);

}  // namespace cacheprobe::results
