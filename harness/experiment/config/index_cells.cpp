// Takes one line of an index file apart.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/support/decimal.h"
#include "core/support/lines.h"
#include "core/support/names.h"
#include "core/support/numerals.h"
#include "core/support/text.h"
#include "experiment/config/index_text.h"

namespace cacheprobe::experiment {
namespace {

// No index takes more characters, even as numpy.savetxt writes it.
constexpr std::size_t longest_index_cell = 64;

// Spreadsheets translate their errors, but keep the form: #N/A, #DIV/0!, #NAME?, #WERT!, #Н/Д.
bool is_spreadsheet_error(std::string_view word) {
  if (word.size() > longest_index_cell) return false;
  constexpr std::array irregular{"#n/a",  "#na",    "#nv",    "#nb",     "#saknas", "#yok",     "#ref!",
                                 "#num!", "#name?", "#null!", "#value!", "#div/0!", "#puuttuu", "#getting_data"};
  if (contains(irregular, lowercase(word))) return true;
  const bool in_capitals = word.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
  const bool has_letters = word.find_first_not_of("#!?/-=*0123456789") != std::string_view::npos;
  return in_capitals && has_letters &&
         (word.ends_with('!') || word.ends_with('?') || word.find('/') == 2 || word.find('/') == 3);
}

// A quoted cell is one number if it can be read as one. Otherwise it is a list.
std::string unquoted_index_cell(std::string_view cell, const Location& where) {
  const Numeral numeral = split_numeral(cell.substr(0, longest_index_cell));
  if (cell.size() > longest_index_cell || numeral.digits.empty() || !numeral.suffix.empty()) return std::string(cell);
  if (numeral.digits.find(',') == std::string::npos) return numeral.digits;
  std::string digits = numeral.digits;
  if (const auto value = number_with_mark(digits, '.'); value && *value <= 0xffffffff) {
    std::erase(digits, ',');
    return digits;
  }
  const std::optional<double> value = number_with_mark(digits, ',');
  if (!value) return std::string(cell);
  if (*value != std::floor(*value)) throw InputError(where, formatted("`{}` is not a whole number", cell));
  if (digits.find_first_of("eE") == std::string::npos) return formatted("{:.0f}", *value);
  std::replace(digits.begin(), digits.end(), ',', '.');
  return digits;
}

std::string without_index_quotes(std::string_view line, const Location& where) {
  std::string plain;
  for (std::size_t open = 0; (open = line.find('"')) != std::string_view::npos;) {
    const std::size_t close = std::min(line.find('"', open + 1), line.size());
    plain += line.substr(0, open);
    if (plain.ends_with('=')) plain.pop_back();  // ="100" is how a spreadsheet is told to keep a cell as text.
    plain += " " + unquoted_index_cell(line.substr(open + 1, close - open - 1), where) + " ";
    line.remove_prefix(std::min(close + 1, line.size()));
  }
  return plain += line;
}

// Some languages separate thousands with a mark that no list has between its numbers. Elsewhere it becomes a blank.
std::string without_thousands_marks(std::string_view line) {
  constexpr std::array<std::string_view, 5> marks{"'", "\u2019", "\u00a0", "\u202f", "\u2009"};
  std::string plain;
  std::size_t digits = 0;  // How many digits in a row have just been copied.
  while (!line.empty()) {
    const auto starts = [&](std::string_view mark) { return line.starts_with(mark); };
    const auto mark = std::find_if(marks.begin(), marks.end(), starts);
    if (mark == marks.end()) {
      digits = only_digits(line.substr(0, 1)) ? digits + 1 : 0;
      plain += line.front();
      line.remove_prefix(1);
      continue;
    }
    line.remove_prefix(mark->size());
    const bool group_follows = std::min(line.find_first_not_of("0123456789"), line.size()) == 3;
    if (digits == 0 || digits > 3 || !group_follows) plain += ' ';
    digits = 0;
  }
  return plain;
}

bool is_python_constructor(std::string_view name) {
  for (const std::string_view module : {"np.", "numpy.", "torch."}) {
    if (name.starts_with(module)) name.remove_prefix(module.size());
  }
  return name == "array" || name == "Array" || name == "tensor" || name == "Index" || name == "Int64Index" ||
         ((name.starts_with("int") || name.starts_with("uint") || name.starts_with("float")) &&
          only_digits(name.substr(name.find('t') + 1)));
}

// Leaves the numbers of array([1, 2], dtype=int32), tensor([1, 2], device='cuda:0') and [np.int64(1), np.int64(2)].
std::string without_python_words(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(index_separators), line.size());
    const std::string_view word = line.substr(0, end);
    if (word.starts_with("dtype=") || word.starts_with("device=") || word.starts_with("shape=")) {
      // These run to the bracket that ends the array, or to the end of the line.
      const std::size_t close = std::min(line.rfind(')'), line.size());
      if (line.find('[') == std::string_view::npos) return plain += line.substr(close);
    }
    const std::string_view separator = line.substr(end, 1);
    if (separator != "(" || !is_python_constructor(word)) plain += word;
    plain += separator;
    line.remove_prefix(end + separator.size());
  }
  return plain;
}

[[noreturn]] void refuse_index_word(std::string_view word, const Location& where) {
  const std::string_view shown = word.substr(0, longest_index_cell);
  if (word.starts_with("..") || word.starts_with("\u2026")) {
    throw InputError(where, formatted("`{}` stands for indices that were left out when the array was printed; save it "
                                      "with numpy.save or numpy.savetxt",
                                      shown));
  }
  if (word.find('.') != std::string_view::npos && word.find_first_not_of("0123456789.") == std::string_view::npos &&
      number_with_mark(shown, ',')) {
    throw InputError(where, formatted("the point in `{}` may be a thousands separator; write plain digits", shown));
  }
  if (word == "dtype:" || word == "Name:")
    throw InputError(where,
                     "this is a printed Series, with row numbers; save it with to_csv(header=False, index=False)");
  if (word.starts_with(':'))
    throw InputError(where, "these indices have labels; save a plain list, as to_json(orient=\"values\") does");
  const char* fix = leading_decimal(shown) ? "" : "; start a remark with #";
  throw InputError(where, formatted("`{}` is not a whole number{}", shown, fix));
}

}  // namespace

std::string_view without_index_comment(std::string_view line, const Location& where) {
  const std::size_t hash = line.find('#');
  if (hash == std::string_view::npos) return line;
  const std::string_view before = line.substr(0, hash);
  std::string_view after = line.substr(hash);
  const std::string_view word = next_piece(after, " \t,;\"");
  const bool starts_remark =
      after.starts_with(' ') && !trimmed(after).empty() && trimmed(after).find_first_of("0123456789,;#") != 0;
  // A column that is too narrow shows ####, and a comment does not stand between two cells.
  const bool follows_cell = before.ends_with(',') || before.ends_with(';') || before.ends_with('"');
  const bool precedes_cell = after.find_first_of(",;\t\"") == 0;
  const bool all_hashes = word.size() >= 3 && word.find_first_not_of('#') == std::string_view::npos;
  const bool is_cell = is_spreadsheet_error(word) || (all_hashes && (follows_cell || precedes_cell)) ||
                       (word.size() > 1 && follows_cell && precedes_cell);
  if (!is_cell || starts_remark) return before;
  throw InputError(where, formatted("the cell `{}` is a spreadsheet's error, and no index; mend it there, or put a "
                                    "blank after the # of a comment",
                                    word.substr(0, longest_index_cell)));
}

std::string plain_index_line(std::string_view line, const Location& where) {
  const auto is_plain = [](char c) { return c != '"' && c != '\'' && c != '(' && c != '=' && (c & 0x80) == 0; };
  if (std::all_of(line.begin(), line.end(), is_plain)) return std::string(line);
  return without_index_quotes(without_thousands_marks(without_python_words(line)), where);
}

std::uint32_t read_index(std::string_view word, const Location& where) {
  const bool hexadecimal = word.starts_with("0x") || word.starts_with("0X");
  const char* last = word.data() + word.size();
  std::uint32_t index = 0;
  const auto [end, error] = std::from_chars(word.data() + (hexadecimal ? 2 : 0), last, index, hexadecimal ? 16 : 10);
  if (error == std::errc() && end == last) return index;

  // numpy.savetxt writes whole numbers as 1.200000e+01.
  const std::optional<double> value = word.size() <= longest_index_cell ? parse_decimal(word) : std::nullopt;
  if (!value || *value != std::floor(*value)) refuse_index_word(word, where);
  if (*value < 0 || *value > 0xffffffff) throw InputError(where, formatted("`{}` is not from 0 to 2^32 - 1", word));
  // 1.23457E+06 has six digits of a number that needs seven.
  const std::size_t exponent = word.find_first_of("eE");
  if (exponent != std::string_view::npos && word.find('.') == 1 && *value >= std::pow(10, exponent - 1)) {
    throw InputError(
        where, formatted("`{}` has lost its last digits, as in a spreadsheet's narrow column; write them all", word));
  }
  return static_cast<std::uint32_t>(*value);
}

}  // namespace cacheprobe::experiment
