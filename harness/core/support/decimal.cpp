#include "core/support/decimal.h"

#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>

namespace cacheprobe::inline core {

std::optional<LeadingDecimal> leading_decimal(std::string_view text) {
  // The boards' libc++ has no from_chars for doubles.
  static const locale_t classic = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789.eE+-")));
  char* end = nullptr;
  const double value = strtod_l(digits.c_str(), &end, classic);
  if (end == digits.c_str() || !std::isfinite(value)) return std::nullopt;
  return LeadingDecimal{.value = value, .rest = text.substr(static_cast<std::size_t>(end - digits.c_str()))};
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
