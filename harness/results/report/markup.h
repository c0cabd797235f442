#pragma once

#include <string>
#include <string_view>

namespace cacheprobe::results {

// As the text of an HTML or XML element or attribute, with the escapes of printable().
[[nodiscard]] std::string escaped(std::string_view text);

}  // namespace cacheprobe::results
