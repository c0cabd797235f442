#pragma once

#include "core/result/result.h"

namespace cacheprobe::results {

// One page that needs nothing else. Its text and tables are made here, and its plots by the scripts of report/page/.
[[nodiscard]] std::string html_report(const RunResult& run);

}  // namespace cacheprobe::results
