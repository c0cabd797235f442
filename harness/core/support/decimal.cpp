#include "core/support/decimal.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cacheprobe::inline core {
namespace {

// from_chars gives one error for a number that is too small for a double and for one that is too large.
bool is_underflow(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  std::string_view exponent = number.substr(std::min(digits.size() + 1, number.size()));
  if (exponent.starts_with('+')) exponent.remove_prefix(1);
  const std::optional<std::int64_t> power = exponent.empty() ? 0 : leading_integer<std::int64_t>(exponent);
  if (!power) return exponent.starts_with('-');
  const auto point = static_cast<std::int64_t>(std::min(digits.find('.'), digits.size()));
  const auto first_significant = static_cast<std::int64_t>(digits.find_first_of("123456789"));
  return *power < first_significant - point;
}

}  // namespace

std::optional<LeadingDecimal> leading_decimal(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);  // from_chars takes no plus sign.
  double value = text.starts_with('-') ? -0.0 : 0.0;                            // An underflow leaves it so.
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view number = text.substr(0, static_cast<std::size_t>(end - text.data()));
  const bool is_too_large = error == std::errc::result_out_of_range && !is_underflow(number);
  if (number.empty() || is_too_large || !std::isfinite(value)) return std::nullopt;
  return LeadingDecimal{.value = value, .rest = text.substr(number.size())};
}

std::optional<double> parse_decimal(std::string_view text) {
  const std::optional<LeadingDecimal> number = leading_decimal(text);
  if (!number || !number->rest.empty()) return std::nullopt;
  return number->value;
}

bool only_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace cacheprobe::inline core
