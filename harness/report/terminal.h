#pragma once

#include <string>

#include "judge/result.h"

namespace cacheprobe {

// For a person, at 100 columns. Its first line says what the numbers come from.
[[nodiscard]] std::string terminal_report(const RunResult& run, bool colour);

}  // namespace cacheprobe
