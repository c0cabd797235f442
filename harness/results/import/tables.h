#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "results/import/transcript.h"

namespace cacheprobe::results {

// Takes each line under a header, and passes over the program's own output. Throws InputError for a damaged row.
using RowReader = std::function<void(std::string_view line, const Location& where, Transcript& transcript)>;

// Empty unless `header` is the header of one of that profiler's tables.
[[nodiscard]] RowReader nvprof_reader(std::string_view header, const Location& where);
[[nodiscard]] RowReader ncu_reader(std::string_view header, const Location& where);

}  // namespace cacheprobe::results
