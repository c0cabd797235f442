#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/support/error.h"

namespace cacheprobe::experiment {

// How one line of an index file is taken apart. Each function throws InputError.

constexpr std::string_view index_separators = " \t\v\f,;[](){}";

// The line up to any `#`. A spreadsheet's error, such as #N/A, is refused and not taken for a comment.
[[nodiscard]] std::string_view without_index_comment(std::string_view line, const Location& where);

// The line with only numbers, separators and mistakes left. "5,200" in quotes and 5'200 become 5200, and what Python
// prints around an array is removed.
[[nodiscard]] std::string plain_index_line(std::string_view line, const Location& where);

[[nodiscard]] std::uint32_t read_index(std::string_view word, const Location& where);

}  // namespace cacheprobe::experiment
