#include "core/support/numerals.h"

#include <cmath>

#include "core/support/decimal.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

// The length of a space or an apostrophe that `text` starts with, if exactly three digits follow it.
std::size_t thousands_gap(std::string_view text) {
  for (const std::string_view gap : {" ", "'", "\u202f", "\u2009", "\u2019"}) {
    if (!text.starts_with(gap)) continue;
    const std::string_view rest = text.substr(gap.size());
    if (std::min(rest.find_first_not_of("0123456789"), rest.size()) == 3) return gap.size();
  }
  return 0;
}

// Groups of two digits are allowed, since India writes 12,34,567.
bool well_grouped(const std::vector<std::string>& groups) {
  if (groups.size() == 1) return groups.front().empty() || only_digits(groups.front());
  if (groups.front().size() > 3 || groups.front().starts_with('0') || groups.back().size() != 3) return false;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (!only_digits(groups[i]) || (i > 0 && groups[i].size() != 2 && groups[i].size() != 3)) return false;
  }
  return true;
}

}  // namespace

Numeral split_numeral(std::string_view text) {
  std::string_view rest = trimmed(text);
  std::string digits;
  const auto take = [&](std::size_t count) {
    digits += rest.substr(0, count);
    rest.remove_prefix(std::min(count, rest.size()));
  };
  if (rest.starts_with('-') || rest.starts_with('+')) take(1);
  for (bool more = true; more;) {
    take(rest.find_first_not_of("0123456789.,"));
    const std::size_t gap = digits.find_first_of(".,") == std::string::npos ? thousands_gap(rest) : 0;
    rest.remove_prefix(gap);
    more = gap > 0;
  }
  if (digits.find_first_of("0123456789") == std::string::npos) return {"", std::string(trimmed(text))};
  if (rest.starts_with('e') || rest.starts_with('E')) {
    const std::size_t first = rest.substr(1, 1) == "+" || rest.substr(1, 1) == "-" ? 2 : 1;
    if (only_digits(rest.substr(first, 1))) take(rest.find_first_not_of("0123456789", first));
  }
  return {digits, std::string(trimmed(rest))};
}

std::optional<double> number_with_mark(std::string_view digits, char decimal_mark, int exponent) {
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);
  const std::vector<std::string> powers = split(lowercase(digits), 'e');
  const std::vector<std::string> parts = split(powers.front(), decimal_mark);
  const std::vector<std::string> groups = split(parts.front(), decimal_mark == '.' ? ',' : '.');
  const std::string fraction = parts.size() > 1 ? parts[1] : "";
  if (digits.empty() || parts.size() > 2 || !well_grouped(groups) || !(fraction.empty() || only_digits(fraction)))
    return std::nullopt;
  if (powers.size() > 1) {
    const std::optional<double> power = powers[1].size() <= 4 ? parse_decimal(powers[1]) : std::nullopt;
    if (groups.size() > 1 || powers.size() > 2 || !power) return std::nullopt;
    exponent += static_cast<int>(*power);
  }
  // Scaled as text, so that 45.12 usecond is exactly 45,120 nsecond.
  const std::string plain =
      formatted("{}{}e{}", joined(groups, ""), fraction, exponent - static_cast<int>(fraction.size()));
  const std::optional<double> value = parse_decimal(plain);
  if (!value) return std::nullopt;
  return negative ? -*value : *value;
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  const Numeral numeral = split_numeral(text);
  if (!numeral.suffix.empty()) return std::nullopt;
  for (const char mark : {'.', ','}) {
    const std::optional<double> value = number_with_mark(numeral.digits, mark);
    const bool grouped_by_mark = numeral.digits.size() > 4 && numeral.digits[numeral.digits.size() - 4] == mark;
    if (value && !grouped_by_mark && *value >= 0 && *value < 0x1p53 && *value == std::floor(*value))
      return static_cast<std::uint64_t>(*value);
  }
  return std::nullopt;
}

bool is_padded_group(std::string_view word) {
  return word.starts_with('0') && std::min(word.find_first_not_of("0123456789"), word.size()) == 3;
}

}  // namespace cacheprobe::inline core
