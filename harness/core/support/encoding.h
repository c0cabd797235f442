#pragma once

#include <optional>
#include <string>

namespace cacheprobe::inline core {

// Converts UTF-16 to UTF-8 and drops the byte-order mark. Only the mark says that a file is UTF-16, so bytes with no
// mark come back as they are. Empty for damaged UTF-16.
[[nodiscard]] std::optional<std::string> decoded_by_mark(std::string bytes);

// The same for a file that must be text. Throws InputError for damaged UTF-16 and for a zero byte within the text. Zero
// bytes at its end are left to the caller. `if_binary` is further advice, for a user who may have named a binary file.
[[nodiscard]] std::string as_utf8(std::string bytes, const std::string& origin, const std::string& if_binary = "");

}  // namespace cacheprobe::inline core
