#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace cacheprobe::inline core {

// The limit for the parts of one dotted key, and for the nesting of brackets.
constexpr int most_toml_depth = 16;

// toml++ walks its tables by recursion and sets no limit on a dotted key, so the text is checked before it is parsed.
// Gives the offset at which it is first too deep.
[[nodiscard]] std::optional<std::size_t> too_deep_at(std::string_view toml);

}  // namespace cacheprobe::inline core
