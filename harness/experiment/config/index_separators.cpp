// Finds the commas, blanks and points of an index file that can be read in two ways.

#include <algorithm>
#include <cmath>

#include "core/support/decimal.h"
#include "core/support/lines.h"
#include "core/support/numerals.h"
#include "core/support/text.h"
#include "experiment/config/index_text.h"

namespace cacheprobe::experiment {
namespace {

constexpr std::size_t longest_grouped_index = 32;

// Whether the cell can be one index with `mark` as its thousands separator.
bool is_index_in_thousands(std::string_view cell, char mark) {
  if (cell.size() > longest_grouped_index) return false;
  std::string digits(cell);
  std::replace(digits.begin(), digits.end(), mark, ',');
  const std::optional<double> value = number_with_mark(digits, '.');
  return value && *value <= 0xffffffff;
}

// 7,64,100 is one number in India, but far more often a list. 1,02,400 is no list.
bool is_likelier_a_list(std::string_view cell, char mark) {
  const std::vector<std::string> groups = split(cell, mark);
  const auto is_pair = [](const std::string& group) { return group.size() == 2; };
  const auto is_padded = [](const std::string& group) { return group.starts_with('0'); };
  return std::any_of(groups.begin() + 1, groups.end(), is_pair) &&
         std::none_of(groups.begin(), groups.end(), is_padded);
}

// A list would not have 1 and then 024, so those are the halves of 1,024.
void refuse_padded_groups(std::string_view line, const Location& where) {
  std::string_view previous;
  for (std::string_view word; !(word = next_piece(line, index_separators)).empty(); previous = word) {
    if (!word.starts_with('0') || previous.size() > 2 || !only_digits(previous) || previous.starts_with('0') ||
        !is_padded_group(word))
      continue;
    throw InputError(where, formatted("`{}` and `{}` may be one index with a thousands separator; write plain digits",
                                      previous, word.substr(0, longest_grouped_index)));
  }
}

}  // namespace

void SeparatorCheck::Doubt::add(std::string_view cell, const Location& place) {
  if (cells++ > 0) return;
  first = cell;
  where = place;
}

void SeparatorCheck::add(std::string_view line, bool in_brackets, const Location& where) {
  ++lines_;
  const auto has = [&](std::string_view mark) { return line.find(mark) != std::string_view::npos; };
  if (has(",0") || has(" 0")) refuse_padded_groups(line, where);
  // A list whose commas have blanks after them may still have commas within its numbers.
  if (!comma_.settled && has(",") && (!in_brackets || has(", "))) add_commas(line, where);
  if (!blank_.settled && has(" ") && !in_brackets) add_blanks(line, where);
  if (!point_.settled && has(".")) add_points(line, where);
}

void SeparatorCheck::add_commas(std::string_view line, const Location& where) {
  // Where semicolons or tabs separate the cells, a comma is likely to be the decimal mark.
  const bool has_other_cells = trimmed(line).find_first_of(";\t") != std::string_view::npos;
  for (std::string_view cell; !comma_.settled && !(cell = next_piece(line, " \t;[](){}")).empty();) {
    cell.remove_prefix(std::min(cell.find_first_not_of(','), cell.size()));
    cell = cell.substr(0, cell.find_last_not_of(',') + 1);
    if (cell.find(',') == std::string_view::npos) continue;
    const bool grouped = is_index_in_thousands(cell, ',');
    if (grouped && is_likelier_a_list(cell, ',')) continue;
    const std::optional<double> decimal =
        cell.size() <= longest_grouped_index ? number_with_mark(cell, ',') : std::nullopt;
    const bool may_be_decimal = decimal && (has_other_cells || *decimal == std::floor(*decimal));
    comma_.settled = !grouped && !may_be_decimal;
    if (!comma_.settled) comma_.add(cell, where);
  }
}

void SeparatorCheck::add_blanks(std::string_view line, const Location& where) {
  for (std::string_view cell; !blank_.settled && !(cell = next_piece(line, "\t,;")).empty();) {
    cell = trimmed(cell);
    if (cell.find(' ') == std::string_view::npos) continue;
    blank_.settled = cell.find("  ") != std::string_view::npos || !is_index_in_thousands(cell, ' ');
    if (!blank_.settled && !is_likelier_a_list(cell, ' ')) blank_.add(cell, where);
  }
}

void SeparatorCheck::add_points(std::string_view line, const Location& where) {
  for (std::string_view word; !point_.settled && !(word = next_piece(line, index_separators)).empty();) {
    if (word.find('.') == std::string_view::npos) continue;
    point_.settled = !is_index_in_thousands(word, '.');
    if (!point_.settled) point_.add(word, where);
  }
}

void SeparatorCheck::finish() const {
  // A file that is 100,520,300 and nothing else is a list: no one gathers a single element.
  const auto is_whole_list = [&](const Doubt& doubt) {
    return lines_ == 1 && doubt.cells == 1 && doubt.first.size() == 11 && only_digits(doubt.first.substr(0, 3));
  };
  if (comma_.stays() && !is_whole_list(comma_)) {
    throw InputError(comma_.where,
                     formatted("the comma in `{}` can be read two ways: between indices, or as a thousands separator "
                               "or a decimal comma; write plain digits, and one index to a line or [ ] round a list",
                               comma_.first));
  }
  if (blank_.stays() && !is_whole_list(blank_)) {
    throw InputError(blank_.where,
                     formatted("the blank in `{}` can be read two ways: between indices, or as a thousands separator; "
                               "write plain digits, and one index to a line or [ ] round a list",
                               blank_.first));
  }
  if (point_.stays()) {
    throw InputError(point_.where,
                     formatted("the point in `{}` may be a thousands separator; write plain digits", point_.first));
  }
}

}  // namespace cacheprobe::experiment
