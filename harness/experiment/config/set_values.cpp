// Splits the list of a --set, and refuses one that can be read in two ways.
#include <algorithm>
#include <cmath>

#include "core/support/decimal.h"
#include "core/support/number_text.h"
#include "core/support/numerals.h"
#include "core/support/text.h"
#include "experiment/config/keys.h"

namespace cacheprobe::experiment {
namespace {

// The same values in brackets, which can be read only one way.
std::string as_toml_list(const std::vector<std::string>& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const std::string& value : values) items.push_back(parse_decimal(value) ? value : '"' + value + '"');
  return "'[" + joined(items, ", ") + "]'";
}

// Whether one is the other times ten or a power of two, as in 10,100 and 32,128. Hardly any number is spelled so.
bool is_step_of_a_sweep(double a, double b) {
  const double ratio = std::max(a, b) / std::min(a, b);
  int exponent = 0;
  return ratio == 10 || std::frexp(ratio, &exponent) == 0.5;
}

// Some values in a row that may be one number: 65 and 536.
struct DigitGroups {
  std::size_t count = 1;
  double number = 0;
  bool like_a_sweep = true;
};

DigitGroups groups_from(const std::vector<std::string>& values, std::size_t first) {
  DigitGroups groups;
  if (!only_digits(values[first]) || values[first].size() > 3 || values[first].starts_with('0')) return groups;
  double previous = groups.number = parse_decimal(values[first]).value();
  for (std::size_t i = first + 1; i < values.size() && values[i].size() == 3 && only_digits(values[i]); ++i) {
    const double group = parse_decimal(values[i]).value();
    groups.like_a_sweep = groups.like_a_sweep && is_step_of_a_sweep(previous, group);
    groups.number = 1000 * groups.number + group;
    ++groups.count;
    previous = group;
  }
  return groups;
}

// Whether all are plain numbers in rising or falling order, as 8,16,100 are and 4096,16,384 are not.
bool is_ordered_sweep(const std::vector<std::string>& values) {
  std::vector<double> numbers;
  for (const std::string& value : values) {
    if (const std::optional<double> number = parse_decimal(value)) numbers.push_back(*number);
  }
  return numbers.size() == values.size() &&
         (std::is_sorted(numbers.begin(), numbers.end()) || std::is_sorted(numbers.rbegin(), numbers.rend()));
}

void refuse_thousands(const std::vector<std::string>& values, const Key& key) {
  const bool ordered = is_ordered_sweep(values);
  for (std::size_t first = 0; first < values.size();) {
    const DigitGroups groups = groups_from(values, first);
    const bool part_of_a_sweep = groups.like_a_sweep || (ordered && groups.count < values.size());
    if (!part_of_a_sweep && groups.number <= static_cast<double>(key.most)) {
      throw InputError(
          formatted("the comma in `{}` can be read two ways; write {:.0f} with no thousands separator, or "
                    "a sweep as {}",
                    count_text(groups.number), groups.number, as_toml_list(values)));
    }
    first += groups.count;
  }
}

// Refuses 16,32,64KiB and 1,5MiB. It accepts 512,1KiB, whose bare number is too large to be meant in that unit, and
// blocks=1,2*SM, which is a usual sweep.
void refuse_shared_unit(const std::vector<std::string>& values, const Key& key) {
  constexpr double most_times_larger = 10;
  const auto may_share = [&](const std::string& bare, const std::string& scaled) {
    if (bare == "1" && key.name == "blocks") return false;
    const std::optional<double> number = parse_decimal(bare);
    const std::optional<LeadingDecimal> other = leading_decimal(scaled);
    if (!number || *number == 0 || !other || *number > most_times_larger * other->value) return false;
    return !contains(std::array{"", "%", "b", "byte", "bytes"}, lowercase(trimmed(other->rest)));
  };
  for (std::size_t i = 1; i < values.size(); ++i) {
    const bool unit_follows = may_share(values[i - 1], values[i]);
    if (!unit_follows && !may_share(values[i], values[i - 1])) continue;
    const std::string& scaled = values[unit_follows ? i : i - 1];
    std::vector<std::string> bare;
    std::copy_if(values.begin(), values.end(), std::back_inserter(bare),
                 [](const std::string& value) { return parse_decimal(value).value_or(0) != 0; });
    throw InputError(
        formatted("{} {} no unit, and {} has one; a comma starts another value, so give each its own "
                  "unit, or write {} if that is meant",
                  joined(bare, " and "), bare.size() == 1 ? "has" : "have", scaled, as_toml_list(values)));
  }
}

}  // namespace

std::vector<std::string> split_set_values(std::string_view list, const Key* key) {
  std::vector<std::string> values = split(list, ',');
  if (contains(values, "")) throw InputError("a value is empty");
  if (key == nullptr || !key->numeric()) return values;
  if (std::any_of(values.begin() + 1, values.end(), is_padded_group))
    throw InputError("a comma starts another value, so write numbers with no thousands separator");
  // Commas that all have a blank after them are those of a list.
  const auto is_tight = [](char a, char b) { return a == ',' && b != ' '; };
  if (key->whole() && std::adjacent_find(list.begin(), list.end(), is_tight) != list.end())
    refuse_thousands(values, *key);
  refuse_shared_unit(values, *key);
  return values;
}

}  // namespace cacheprobe::experiment
