#pragma once

#include <string>
#include <string_view>

#include "experiment/config/index_file.h"

namespace cacheprobe::experiment {

// A list or a table of whole numbers in UTF-8, row after row, without its headings and row numbers. The result may be
// empty, and `largest` is not set. Throws InputError, also where the text can be read in two ways.
[[nodiscard]] IndexTable parse_index_text(std::string_view text, const std::string& origin);

}  // namespace cacheprobe::experiment
