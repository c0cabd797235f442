#pragma once

#include <string>
#include <string_view>

namespace cacheprobe::inline core {

// FNV-1a as 16 hex digits. Stable between runs and machines; not for security.
[[nodiscard]] std::string digest(std::string_view bytes);

// The same whatever the text's line ends are, since copying between systems can change them.
[[nodiscard]] std::string digest_of_lines(std::string text);

}  // namespace cacheprobe::inline core
