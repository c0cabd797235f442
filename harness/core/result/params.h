#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace cacheprobe::inline core {

// A number, or a word in its one canonical spelling.
using Value = std::variant<std::uint64_t, std::string, double>;

using Params = std::vector<std::pair<std::string, Value>>;

// Among a point's params, though it is no key of a config: "true" where its blocks came from "fill".
constexpr const char* fills_param = "launch.fills";

// Null if there is no such key.
[[nodiscard]] const Value* find_param(const Params& params, std::string_view key);

// As it could be typed in a config.
[[nodiscard]] std::string literal_text(const Value& value);

// For people: "16 KiB". Exact, so two values never read alike.
[[nodiscard]] std::string value_text(std::string_view dotted, const Value& value);

}  // namespace cacheprobe::inline core
