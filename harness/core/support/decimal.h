#pragma once

#include <optional>
#include <string_view>

namespace cacheprobe::inline core {

// strtod follows the locale of the program that the library is part of, where the decimal mark may be a comma. These
// always take a point. They read "12", "-1.5" and "2.5e-3", but no blanks, hexadecimal, "inf" or "nan".

struct LeadingDecimal {
  double value = 0;
  std::string_view rest;  // What follows the number.
};

// Empty unless `text` starts with a finite number.
[[nodiscard]] std::optional<LeadingDecimal> leading_decimal(std::string_view text);

// Empty unless all of `text` is one finite number.
[[nodiscard]] std::optional<double> parse_decimal(std::string_view text);

// Whether it is one or more of 0 to 9.
[[nodiscard]] bool only_digits(std::string_view text);

}  // namespace cacheprobe::inline core
