#include "results/report/table.h"

#include <algorithm>
#include <array>

#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

constexpr std::size_t gap = 2;

std::vector<std::string> printable_lines(std::string_view text) {
  return transformed(split(text, '\n'), printable_line);
}

struct SizedColumn {
  const Column* column;
  std::size_t width;
};

SizedColumn sized(const Column& column) {
  std::size_t width = text_width(printable_line(column.heading));
  for (const Cell& cell : column.cells) {
    for (const std::string& line : printable_lines(cell.text)) width = std::max(width, text_width(line));
  }
  return {&column, width};
}

std::size_t total_width(const std::vector<SizedColumn>& columns) {
  std::size_t width = 0;
  for (const SizedColumn& column : columns) width += column.width + gap;
  return width - gap;
}

std::string render_row(const std::vector<SizedColumn>& columns, const std::vector<Cell>& cells, bool colour) {
  std::vector<std::vector<std::string>> lines;
  std::size_t height = 0;
  for (const Cell& cell : cells) height = std::max(height, lines.emplace_back(printable_lines(cell.text)).size());
  std::string text;
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < cells.size(); ++x) {
      const std::string content = y < lines[x].size() ? lines[x][y] : "";
      const std::string padding(columns[x].width - text_width(content), ' ');
      const std::string shown = coloured(content, cells[x].colour, colour);
      text += columns[x].column->right_aligned ? padding + shown : shown + padding;
      text.append(gap, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string render_panel(const std::vector<SizedColumn>& columns, bool colour) {
  const auto heading = [](const SizedColumn& each) { return Cell{each.column->heading, Colour::bold}; };
  std::string text = render_row(columns, transformed(columns, heading), colour);
  for (std::size_t row = 0; row < columns.front().column->cells.size(); ++row) {
    const auto cell = [&](const SizedColumn& each) { return each.column->cells[row]; };
    text += render_row(columns, transformed(columns, cell), colour);
  }
  return text;
}

}  // namespace

std::string coloured(const std::string& text, Colour colour, bool enabled) {
  constexpr std::array codes{0, 32, 33, 31, 2, 1};
  if (!enabled || colour == Colour::plain || text.empty()) return text;
  return formatted("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(colour)), text);
}

void add_row(std::vector<Column>& columns, const std::vector<std::string>& texts) {
  for (std::size_t i = 0; i < texts.size(); ++i) columns.at(i).cells.push_back({texts[i]});
}

std::vector<Column> without_empty_columns(std::vector<Column> columns) {
  std::erase_if(columns, [](const Column& column) {
    return std::ranges::all_of(column.cells, [](const Cell& cell) { return cell.text.empty(); });
  });
  return columns;
}

bool fits_page(const std::vector<Column>& columns) { return total_width(transformed(columns, sized)) <= page_width; }

std::string render_table(const std::vector<Column>& columns, bool colour) {
  std::vector<SizedColumn> shown = transformed(columns, sized);
  while (total_width(shown) > page_width) {
    const auto least_needed =
        std::ranges::max_element(shown, {}, [](const SizedColumn& each) { return each.column->dispensable; });
    if (least_needed->column->dispensable == 0) break;
    shown.erase(least_needed);
  }
  std::string text;
  std::vector<SizedColumn> panel;
  for (const SizedColumn& column : shown) {
    if (panel.size() > 1 && total_width(panel) + gap + column.width > page_width) {
      text += render_panel(panel, colour) + "\n";
      panel.erase(panel.begin() + 1, panel.end());
    }
    panel.push_back(column);
  }
  return text + render_panel(panel, colour);
}

}  // namespace cacheprobe::results
