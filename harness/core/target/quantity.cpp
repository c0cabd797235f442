#include "core/target/quantity.h"

#include <cmath>
#include <optional>
#include <string>

#include "core/support/decimal.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

std::optional<double> unit_scale(std::string_view unit) {
  if (unit == "b" || unit == "byte" || unit == "bytes") return 1;
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "i" || unit == prefix + "ib") return scale;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> gpu_property(const std::string& name, const Target& target) {
  if (name == "l1") return target.l1_bytes;
  if (name == "l2") return target.l2_bytes;
  if (name == "sm" || name == "sms") return target.sms;
  return std::nullopt;
}

std::optional<Quantity> parse_factor(const std::string& factor, const Target& target) {
  if (const auto property = gpu_property(factor, target)) return Quantity{static_cast<double>(*property), true};
  const std::optional<LeadingDecimal> number = leading_decimal(factor);
  if (!number) return std::nullopt;
  if (number->rest.empty()) return Quantity{number->value, false};
  const std::optional<double> scale = unit_scale(trimmed(number->rest));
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

bool depends_on_gpu(std::string_view text) {
  const std::vector<std::string> factors = split(lowercase(text), '*');
  return std::ranges::any_of(factors, [](const std::string& factor) { return gpu_property(factor, {}).has_value(); });
}

double parse_rate(std::string_view text) {
  refuse_comma(text);
  const std::optional<LeadingDecimal> number = leading_decimal(trimmed(text));
  const bool percent = number && trimmed(number->rest) == "%";
  if (!number || number->value < 0 || (!number->rest.empty() && !percent))
    throw InputError(formatted("cannot read `{}` as a rate; write it like 0.93 or \"93%\"", text));
  if (percent) return number->value / 100;
  if (number->value > 1) {
    throw InputError(
        formatted("a bare {0:g} is not a rate; write {1:g} or \"{0:g}%\"", number->value, number->value / 100));
  }
  return number->value;
}

}  // namespace cacheprobe::inline core
