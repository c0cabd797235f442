#pragma once

#include <string>

#include "core/target/target.h"

namespace cacheprobe::inline core {

constexpr int target_schema = 1;

// Throws InputError, naming `origin` and the line.
[[nodiscard]] Target parse_target(const std::string& text, const std::string& origin);

[[nodiscard]] std::string target_file_text(const Target& target);

}  // namespace cacheprobe::inline core
