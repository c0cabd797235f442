#include "config/quantity.h"

#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>

#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

struct LeadingNumber {
  double value;
  std::string rest;
};

std::optional<LeadingNumber> leading_number(const std::string& text) {
  // strtod also reads "inf", "nan" and hexadecimal, in which the b of "0x10b" would be a digit.
  const std::string digits = text.substr(0, text.find_first_not_of("0123456789.e+-"));
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  if (end == digits.c_str() || !std::isfinite(value)) return std::nullopt;
  return LeadingNumber{value, std::string(trimmed(text.substr(static_cast<std::size_t>(end - digits.c_str()))))};
}

std::optional<double> unit_scale(const std::string& unit) {
  if (unit == "b" || unit == "byte" || unit == "bytes") return 1;
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "i" || unit == prefix + "ib") return scale;
  }
  return std::nullopt;
}

std::optional<Quantity> parse_factor(const std::string& factor, const Target& target) {
  if (factor == "l1") return Quantity{static_cast<double>(target.l1_bytes), true};
  if (factor == "l2") return Quantity{static_cast<double>(target.l2_bytes), true};
  if (factor == "sm" || factor == "sms") return Quantity{static_cast<double>(target.sms), true};
  const std::optional<LeadingNumber> number = leading_number(factor);
  if (!number) return std::nullopt;
  if (number->rest.empty()) return Quantity{number->value, false};
  const std::optional<double> scale = unit_scale(number->rest);
  if (!scale) return std::nullopt;
  return Quantity{number->value * *scale, *scale > 1};
}

void refuse_comma(std::string_view text) {
  if (text.find(',') == std::string_view::npos) return;
  throw InputError(
      formatted("the comma in `{}` could be read several ways; write a decimal as 1.5, thousands with no "
                "separator, and a sweep as a list: [1, 5]",
                text));
}

}  // namespace

Quantity parse_quantity(std::string_view text, const Target& target) {
  refuse_comma(text);
  Quantity product{1, false};
  for (const std::string& factor : split(lowercase(text), '*')) {
    const std::optional<Quantity> parsed = parse_factor(factor, target);
    if (!parsed || !std::isfinite(product.value * parsed->value)) {
      throw InputError(formatted(
          R"(cannot read `{}` as a number; write it like 4096, "16KiB", "1.5MiB", "0.5*L2" or "2*SM")", text));
    }
    product = {product.value * parsed->value, product.scaled || parsed->scaled};
  }
  return product;
}

double parse_rate(std::string_view text) {
  refuse_comma(text);
  const std::optional<LeadingNumber> number = leading_number(std::string(trimmed(text)));
  if (!number || number->value < 0 || (!number->rest.empty() && number->rest != "%")) {
    throw InputError(formatted("cannot read `{}` as a rate; write it like 0.93 or \"93%\"", text));
  }
  if (number->rest == "%") return number->value / 100;
  if (number->value > 1) {
    throw InputError(
        formatted("a bare {0:g} is not a rate; write {1:g} or \"{0:g}%\"", number->value, number->value / 100));
  }
  return number->value;
}

}  // namespace cacheprobe
