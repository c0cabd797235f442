#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace cacheprobe::inline core {

// These take a point as the decimal mark in every locale. They read "12", "+1", "-1.5" and "2.5e-3", but no blanks,
// hexadecimal, "inf" or "nan". A number that is too small for a double is 0.

struct LeadingDecimal {
  double value = 0;
  std::string_view rest;  // What follows the number.
};

// Empty unless `text` starts with a finite number.
[[nodiscard]] std::optional<LeadingDecimal> leading_decimal(std::string_view text);

// Empty unless all of `text` is one finite number.
[[nodiscard]] std::optional<double> parse_decimal(std::string_view text);

// The whole number that `text` starts with; empty if there is none, or if it does not fit. "0x" starts a hexadecimal
// one.
template <class Integer>
[[nodiscard]] std::optional<Integer> leading_integer(std::string_view text, int base = 10) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.starts_with("0x") || text.starts_with("0X")) {
    text.remove_prefix(2);
    base = 16;
  }
  Integer value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value, base).ec != std::errc()) return std::nullopt;
  if (negative && (std::is_unsigned_v<Integer> || text.starts_with('-'))) return std::nullopt;
  return negative ? static_cast<Integer>(0 - value) : value;
}

// Whether it is one or more of 0 to 9.
[[nodiscard]] bool only_digits(std::string_view text);

}  // namespace cacheprobe::inline core
