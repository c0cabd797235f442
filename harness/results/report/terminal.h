#pragma once

#include <string>

#include "core/result/result.h"

namespace cacheprobe::results {

// What the numbers come from.
[[nodiscard]] std::string opening_text(const RunResult& run);

// How many points have each status.
[[nodiscard]] std::string summary_text(const RunResult& run, bool colour);

// For a person, at 100 columns. It starts with the opening.
[[nodiscard]] std::string terminal_report(const RunResult& run, bool colour);

}  // namespace cacheprobe::results
