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

// "did you mean `x`?" where a candidate is close to `typed`, and otherwise the whole list.
[[nodiscard]] std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates);

// "16 KiB", "1.5 MiB". Four digits at most, so it rounds.
[[nodiscard]] std::string bytes_text(double bytes);

// "1,234,567".
[[nodiscard]] std::string count_text(double count);

// "1 point", "2 points".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

// "1-3, 7", of numbers in rising order. What follows the first `most_runs` runs becomes "...".
[[nodiscard]] std::string rows_text(const std::vector<std::size_t>& rows, std::size_t most_runs = 40);

// FNV-1a as 16 hex digits. Stable between runs and machines; not for security.
[[nodiscard]] std::string digest(std::string_view bytes);

// The same whatever the text's line ends are, since copying between systems can change them.
[[nodiscard]] std::string digest_of_lines(std::string text);

// Whether a word after a comma is like the 024 of 1,024, which no list of numbers would have.
[[nodiscard]] bool is_padded_group(std::string_view word);

}  // namespace cacheprobe::inline core
