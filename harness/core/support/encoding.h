#pragma once

#include <string>

namespace cacheprobe::inline core {

// Text as an editor saved it, in UTF-8 with no byte-order mark. Windows tools write UTF-16, with a mark or without.
// Anything else comes back as it is, so a zero byte in the result means that the file was not text.
[[nodiscard]] std::string as_utf8(std::string bytes);

}  // namespace cacheprobe::inline core
