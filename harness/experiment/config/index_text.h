#pragma once

#include <string>
#include <string_view>

#include "core/support/error.h"
#include "experiment/config/index_file.h"

namespace cacheprobe::experiment {

// A list or a table of whole numbers in UTF-8, row after row, without its headings and row numbers. The result may be
// empty, and `largest` is not set. Throws InputError, also where the text can be read in two ways.
[[nodiscard]] IndexTable parse_index_text(std::string_view text, const std::string& origin);

// How one line of an index file is taken apart. Each function throws InputError.

constexpr std::string_view index_separators = " \t\v\f,;[](){}";

// The line up to any `#`. A spreadsheet's error, such as #N/A, is refused and not taken for a comment.
[[nodiscard]] std::string_view without_index_comment(std::string_view line, const Location& where);

// The line with only numbers, separators and mistakes left. "5,200" in quotes and 5'200 become 5200, and what Python
// prints around an array is removed.
[[nodiscard]] std::string plain_index_line(std::string_view line, const Location& where);

[[nodiscard]] std::uint32_t read_index(std::string_view word, const Location& where);

// "102,400" and "102 400" may be two indices or one, and "12.000" may be 12 or 12000. Such a cell is accepted only
// if another in the file, such as "7,64" or "1234.000", shows what the mark is for.
class SeparatorCheck {
 public:
  // `line` is as plain_index_line() gives it. What is in brackets was written as a list.
  void add(std::string_view line, bool in_brackets, const Location& where);

  // Throws InputError for the first cell that stays in doubt.
  void finish() const;

 private:
  // The cells in which one mark can be read two ways.
  struct Doubt {
    bool settled = false;  // Another cell has shown that the mark is no thousands separator.
    std::size_t cells = 0;
    std::string first = {};
    Location where = {};

    void add(std::string_view cell, const Location& place);
    [[nodiscard]] bool stays() const { return cells > 0 && !settled; }
  };

  void add_commas(std::string_view line, const Location& where);
  void add_blanks(std::string_view line, const Location& where);
  void add_points(std::string_view line, const Location& where);

  Doubt comma_;
  Doubt blank_;
  Doubt point_;
  std::size_t lines_ = 0;
};

}  // namespace cacheprobe::experiment
