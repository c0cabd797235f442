#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::inline core {

[[nodiscard]] std::string vformatted(fmt::string_view format, fmt::format_args arguments);

// fmt::format, compiled once instead of in every file that uses header-only fmt.
template <class... Arguments>
[[nodiscard]] std::string formatted(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
#if FMT_VERSION >= 100000
  return vformatted(format.get(), fmt::make_format_args(arguments...));
#else
  return vformatted(format, fmt::make_format_args(arguments...));
#endif
}

[[nodiscard]] std::string lowercase(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);

// The trimmed pieces, empty ones included.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
[[nodiscard]] std::string joined(const std::vector<std::string>& pieces, std::string_view separator);

}  // namespace cacheprobe::inline core
