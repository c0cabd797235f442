#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cacheprobe::inline core {

// A value in two parts: "2.1534" and "GB/s". The digits are empty if it does not start with a number.
struct Numeral {
  std::string digits;  // With sign, points, commas and exponent; without spaces or apostrophes between thousands.
  std::string suffix;
};

[[nodiscard]] Numeral split_numeral(std::string_view text);

// The number times 10^`exponent`, if `decimal_mark` ('.' or ',') is its mark and the other one groups its thousands.
// Empty if it cannot be read that way.
[[nodiscard]] std::optional<double> number_with_mark(std::string_view digits, char decimal_mark, int exponent = 0);

// A whole number, with or without thousands separators.
[[nodiscard]] std::optional<std::uint64_t> whole_number(std::string_view text);

// Whether a word after a comma is like the 024 of 1,024, which no list of numbers would have.
[[nodiscard]] bool is_padded_group(std::string_view word);

}  // namespace cacheprobe::inline core
