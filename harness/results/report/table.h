#pragma once

#include <string>
#include <vector>

#include "core/support/wrapping.h"

namespace cacheprobe::results {

enum class Colour { plain, green, yellow, red, faint, bold };

[[nodiscard]] std::string coloured(const std::string& text, Colour colour, bool enabled);

struct Cell {
  std::string text;  // May have several lines.
  Colour colour = Colour::plain;
};

struct Column {
  std::string heading;
  std::vector<Cell> cells = {};
  bool right_aligned = false;
  int dispensable = 0;  // 0 is always shown. The others give way, highest first, rather than widen the table.
};

void add_row(std::vector<Column>& columns, const std::vector<std::string>& texts);

[[nodiscard]] std::vector<Column> without_empty_columns(std::vector<Column> columns);

[[nodiscard]] bool fits_page(const std::vector<Column>& columns);

// What does not fit the page goes on in a further table below, which repeats the first column.
[[nodiscard]] std::string render_table(const std::vector<Column>& columns, bool colour);

}  // namespace cacheprobe::results
