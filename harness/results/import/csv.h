#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/error.h"

namespace cacheprobe::results {

using CsvRow = std::vector<std::string>;

// A table of CSV among other lines of text. Columns are named in lower case, and found in any.
class CsvTable {
 public:
  // Empty unless `header` has that column, between commas, semicolons or tabs.
  [[nodiscard]] static std::optional<CsvTable> with_column(std::string_view header, std::string_view column);

  [[nodiscard]] const CsvRow& headings() const { return headings_; }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool has(std::string_view column) const;

  // Throws InputError for a column that is missing or is there twice. A row must reach all of those required.
  void require(const std::vector<std::string>& columns, const Location& where);

  // Empty for a line that is no part of the table. Throws InputError for a row with too few or too many fields.
  [[nodiscard]] std::optional<CsvRow> row(std::string_view line, const Location& where);

  // Empty if there is no such column.
  [[nodiscard]] std::string field(const CsvRow& row, std::string_view column) const;

 private:
  [[nodiscard]] std::size_t index_of(std::string_view column) const;
  [[nodiscard]] bool is_of_another_table(const CsvRow& fields);

  char separator_ = ',';
  CsvRow headings_;
  CsvRow keys_;
  CsvRow previous_;
  std::size_t required_ = 0;
  std::size_t other_width_ = 0;  // The width of another table that has started since our last row.
};

}  // namespace cacheprobe::results
