#include "experiment/config/index_text.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/support/decimal.h"
#include "core/support/lines.h"
#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

constexpr std::size_t longest_heading = 4096;

// A word that stands where a number is missing, and so is no heading.
bool is_missing_value(std::string_view word) {
  constexpr std::array words{"nan", "na", "<na>", "n/a", "nat", "none", "null", "inf", "true", "false"};
  const std::string lower = lowercase(word);
  return contains(words, lower) || lower.starts_with("err:");
}

// A number that is damaged, or has a sign of its own before it, must not be skipped as a heading.
bool is_heading_word(std::string_view word) {
  const std::string lower = lowercase(word);
  const bool starts_as_a_name = (lower.front() >= 'a' && lower.front() <= 'z') || lower.front() == '_';
  if (starts_as_a_name) return !is_missing_value(word);
  constexpr std::string_view full_width = "\xef\xbc";  // How the digits of East Asian keyboards start.
  return word.find_first_of("0123456789+-.:") == std::string_view::npos && !word.starts_with("\u2026") &&
         !word.starts_with(full_width) && !is_missing_value(word);
}

bool is_heading(std::string_view line) {
  if (line.size() > longest_heading) return false;
  for (std::string_view word; !(word = next_piece(line, index_separators)).empty();) {
    if (!is_heading_word(word)) return false;
  }
  return true;
}

std::size_t count_pieces(std::string_view line, std::string_view separators) {
  std::size_t count = 0;
  for (std::string_view piece; !(piece = next_piece(line, separators)).empty();) {
    if (!trimmed(piece).empty()) ++count;
  }
  return count;
}

// pandas and R leave the cell above their row numbers empty.
bool first_cell_is_empty(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return line.find_first_of(",;\t") == 0;
}

std::string_view without_row_number(std::string_view line) {
  return line.substr(std::min(line.find_first_of(",;\t"), line.size()));
}

// Whether these are 0, 1, 2 and so on, as pandas names columns that have no names.
bool are_column_numbers(std::span<const std::uint32_t> row) {
  std::uint32_t expected = 0;
  return std::all_of(row.begin(), row.end(), [&](std::uint32_t index) { return index == expected++; });
}

// Notices a first column that is like a table's row numbers: as they were made, joined, shuffled, or with some rows
// left out.
class RowNumberCheck {
 public:
  void add(std::span<const std::uint32_t> row, bool has_cells_after, const Location& where) {
    const std::uint64_t number = row.front();
    if (rows_ == 0) {
      first_ = number;
      where_ = where;
    }
    is_column_ = is_column_ && has_cells_after;
    counts_up_ = counts_up_ && number == first_ + rows_;
    restarts_ = restarts_ && (number == 0 ? rows_ == 0 || previous_ > 0 : rows_ > 0 && number == previous_ + 1);
    rises_ = rises_ && (rows_ == 0 || number > previous_);
    all_sorted_ = all_sorted_ && number >= previous_last_ && std::is_sorted(row.begin(), row.end());
    widest_ = std::max(widest_, row.size());
    // Both stay 0 if the numbers so far are 0 to rows_ in any order.
    sum_excess_ += number - rows_;
    square_excess_ += number * number - rows_ * rows_;
    previous_ = number;
    previous_last_ = row.back();
    ++rows_;
  }

  void finish() const {
    // A few rows may look so by chance.
    const bool counted = counts_up_ && rows_ >= (first_ <= 1 ? 2U : 3U);
    const bool shuffled = sum_excess_ == 0 && square_excess_ == 0 && rows_ >= 3;
    const bool filtered = rises_ && !all_sorted_ && widest_ == 2 && rows_ >= 6;
    const bool like_row_numbers = counted || shuffled || filtered || (restarts_ && rows_ >= 4);
    if (!is_column_ || widest_ < 2 || !like_row_numbers) return;
    throw InputError(where_,
                     "the first column may be row numbers; save the indices alone, as to_csv(header=False, "
                     "index=False) does, or put [ ] round a table that is all indices");
  }

 private:
  std::uint64_t rows_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t previous_ = 0;
  std::uint64_t previous_last_ = 0;
  std::uint64_t sum_excess_ = 0;
  std::uint64_t square_excess_ = 0;
  std::size_t widest_ = 0;
  bool is_column_ = true;
  bool counts_up_ = true;
  bool restarts_ = true;  // It counts up from 0 again and again, as in tables that were joined.
  bool rises_ = true;
  bool all_sorted_ = true;
  Location where_;
};

class IndexTextReader {
 public:
  void add(std::string_view typed, const Location& where) {
    const std::string line = plain_index_line(without_index_comment(without_r_label(typed), where), where);
    const bool is_row = line.find_first_not_of(index_separators) != std::string::npos;
    check_hashes(typed, is_row, where);
    const bool starts_in_brackets = open_brackets_ > 0 || trimmed(line).find_first_of("[({") == 0;
    const bool has_brackets = count_brackets(line) || starts_in_brackets;
    bracketed_ = bracketed_ || has_brackets;
    if (!is_row) {
      commented_ = commented_ || (rows_ == 0 && typed.find('#') != std::string_view::npos);
    } else if (rows_ == 0 && !starts_in_brackets && is_heading(line)) {
      heading_ = {.text = line, .where = where};
    } else {
      add_row(line, starts_in_brackets, where);
      // Where a comma ends the row number, commas are known to separate the cells.
      const std::string_view cells = numbered_ ? without_row_number(line) : line;
      if (!numbered_ || !cells.starts_with(',')) separators_.add(cells, has_brackets, where);
    }
  }

  IndexTable finish() {
    separators_.finish();
    if (!numbered_) {
      all_rows_.finish();
      // A printed table has its column numbers above, and nothing above its row numbers.
      if (first_row_is_column_numbers_) later_rows_.finish();
    }
    if (first_row_is_column_numbers_ && !numbered_ && !commented_ && heading_.text.empty() && even_ && rows_ > 1) {
      table_.doubt = formatted(
          "the first line of {} was read as {}, but pandas writes the same as a header; if it is one, save the file "
          "with header=False, and if not, put a # comment above it",
          first_.where.origin, first_width_ == 1 ? "the index 0" : "indices");
    }
    if (table_.doubt.empty() && !numbered_ && !bracketed_ && even_ && first_width_ == 2 && rows_ > 1) {
      table_.doubt = formatted(
          "both columns of {} were read as indices; if the first has row numbers, save the file with index=False, and "
          "if not, put [ ] round the table",
          first_.where.origin);
    }
    return std::move(table_);
  }

 private:
  struct KeptLine {
    std::string text;
    Location where;
  };

  // A line of nothing but #### is a comment, unless it stands between indices as a cell would.
  void check_hashes(std::string_view typed, bool is_row, const Location& where) {
    if (is_row && hashes_line_ != 0) {
      throw InputError({where.origin, hashes_line_},
                       "`###` may be a cell that was too narrow for its index; widen the column, or give the comment "
                       "some words");
    }
    const std::string_view bare = trimmed(typed);
    const bool all_hashes = bare.size() >= 3 && bare.find_first_not_of('#') == std::string_view::npos;
    if (!all_hashes) hashes_line_ = 0;
    if (all_hashes && follows_row_) hashes_line_ = where.line;
    follows_row_ = is_row;
  }

  // R prints the place of a line's first value before it, as in "[4] 64 300 9".
  [[nodiscard]] std::string_view without_r_label(std::string_view line) const {
    const std::string_view bare = trimmed(line);
    if (!bare.starts_with('[')) return line;
    const std::string label = formatted("[{}] ", table_.entries.size() + 1);
    const std::string_view rest = trimmed(bare.substr(std::min(label.size(), bare.size())));
    return bare.starts_with(label) && only_digits(rest.substr(0, 1)) ? rest : line;
  }

  // Keeps count of the open brackets, and returns whether this line opens any.
  bool count_brackets(std::string_view line) {
    bool opens = false;
    for (const char c : line) {
      if (c == '[' || c == '(' || c == '{') {
        opens = true;
        ++open_brackets_;
      } else if ((c == ']' || c == ')' || c == '}') && open_brackets_ > 0) {
        --open_brackets_;
      }
    }
    return opens;
  }

  void add_row(std::string_view line, bool in_brackets, const Location& where) {
    std::vector<std::uint32_t>& entries = table_.entries;
    if (rows_ == 0) numbered_ = first_cell_is_empty(heading_.text) && !first_cell_is_empty(line) && has_cells(line);
    if (rows_ == 1 && !in_brackets && starts_under_empty_cell(line)) drop_first_row();
    if (numbered_) line = without_row_number(line);

    const std::size_t start = entries.size();
    std::string_view rest = line;
    for (std::string_view word; !(word = next_piece(rest, index_separators)).empty();)
      entries.push_back(read_index(word, where));
    const std::span<const std::uint32_t> row = std::span(entries).subspan(start);

    if (rows_ == 0) {
      check_heading(row.size());
      first_ = {.text = std::string(line.substr(0, longest_heading)), .where = where};
      first_width_ = row.size();
      first_row_is_column_numbers_ = !in_brackets && are_column_numbers(row);
    }
    even_ = even_ && row.size() == first_width_;
    if (!numbered_) {
      const bool has_cells_after = !in_brackets && (row.size() > 1 || has_cells(line));
      all_rows_.add(row, has_cells_after, where);
      if (rows_ > 0) later_rows_.add(row, has_cells_after, where);
    }
    ++rows_;
  }

  static bool has_cells(std::string_view line) { return line.find_first_of(",;\t") != std::string_view::npos; }

  // Whether the first row has an empty cell where this, the second, has its first number.
  [[nodiscard]] bool starts_under_empty_cell(std::string_view line) const {
    if (numbered_ || !first_cell_is_empty(first_.text) || first_cell_is_empty(line)) return false;
    // A tab may be no more than an indent.
    const bool indented = first_.text[first_.text.find_first_not_of(' ')] == '\t';
    return has_cells(line) && (!indented || (first_row_is_column_numbers_ && line.find('\t') != std::string::npos));
  }

  void drop_first_row() {
    if (!first_row_is_column_numbers_) {
      throw InputError(first_.where,
                       "this may be a heading above row numbers, as its first cell is empty; save the indices alone, "
                       "as to_csv(header=False, index=False) does");
    }
    table_.entries.clear();
    separators_ = {};
    numbered_ = true;
  }

  // Columns that have names hold different things, and nothing says which are the indices.
  void check_heading(std::size_t width) const {
    const std::size_t cells = count_pieces(heading_.text, ",;\t");
    const std::size_t words = count_pieces(heading_.text, index_separators);
    if (cells <= 1 && (width <= 1 || words != width)) return;
    throw InputError(heading_.where,
                     formatted("the table has {} named columns; save the one with the indices alone, or "
                               "start this line with # if all of them are indices",
                               cells > 1 ? cells : words));
  }

  IndexTable table_;
  SeparatorCheck separators_;
  RowNumberCheck all_rows_;
  RowNumberCheck later_rows_;  // It sees all rows but the first.
  KeptLine heading_;           // The last line of words above the numbers.
  KeptLine first_;             // The first row of numbers.
  std::size_t first_width_ = 0;
  std::size_t rows_ = 0;
  std::size_t open_brackets_ = 0;
  int hashes_line_ = 0;
  bool first_row_is_column_numbers_ = false;
  bool numbered_ = false;  // The header shows that the first column is row numbers.
  bool bracketed_ = false;
  bool commented_ = false;  // There is a comment above the first row.
  bool even_ = true;        // Every row is as long as the first.
  bool follows_row_ = false;
};

}  // namespace

IndexTable parse_index_text(std::string_view text, const std::string& origin) {
  IndexTextReader reader;
  for (Location where{origin, 1}; !text.empty(); ++where.line) reader.add(take_line(text), where);
  return reader.finish();
}

}  // namespace cacheprobe::experiment
