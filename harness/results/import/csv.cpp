#include "results/import/csv.h"

#include <algorithm>

#include "core/support/decimal.h"
#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

// A field whose quote is never closed is left out, so that a row cut short has too few.
CsvRow fields_of(std::string_view line, char separator) {
  CsvRow fields;
  std::string field;
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (quoted && line.substr(i, 2) == "\"\"") {
      field += line[i++];
    } else if (line[i] == '"' && (quoted || trimmed(field).empty())) {
      quoted = !quoted;
    } else if (line[i] == separator && !quoted) {
      fields.emplace_back(trimmed(field));
      field.clear();
    } else {
      field += line[i];
    }
  }
  if (!quoted) fields.emplace_back(trimmed(field));
  return fields;
}

// Spreadsheets pad every row to the longest.
std::size_t filled_width(const CsvRow& row) {
  const auto last = std::find_if(row.rbegin(), row.rend(), [](const std::string& field) { return !field.empty(); });
  return static_cast<std::size_t>(row.rend() - last);
}

}  // namespace

std::optional<CsvTable> CsvTable::with_column(std::string_view header, std::string_view column) {
  const std::string lower = lowercase(header);
  if (lower.find(column) == std::string::npos) return std::nullopt;
  for (const char separator : {',', ';', '\t'}) {
    CsvTable table;
    table.separator_ = separator;
    table.keys_ = fields_of(lower, separator);
    if (table.keys_.size() < 2 || !table.has(column)) continue;
    table.headings_ = fields_of(header, separator);
    table.headings_.resize(filled_width(table.headings_));
    return table;
  }
  return std::nullopt;
}

bool CsvTable::has(std::string_view column) const { return contains(keys_, column); }

std::size_t CsvTable::index_of(std::string_view column) const {
  return static_cast<std::size_t>(std::find(keys_.begin(), keys_.end(), column) - keys_.begin());
}

void CsvTable::require(const std::vector<std::string>& columns, const Location& where) {
  for (const std::string& column : columns) {
    const auto count = std::count(keys_.begin(), keys_.end(), column);
    if (count != 1)
      throw InputError(where, formatted("the header has {} column `{}`", count == 0 ? "no" : "more than one", column));
    required_ = std::max(required_, index_of(column) + 1);
  }
}

std::optional<CsvRow> CsvTable::row(std::string_view line, const Location& where) {
  CsvRow fields = fields_of(line, separator_);
  const auto repeats = [&](std::size_t i) {
    return i < std::min(fields.size(), previous_.size()) && !fields[i].empty() && fields[i] == previous_[i];
  };
  if (!repeats(1) && is_of_another_table(fields)) return std::nullopt;
  const bool ours =
      fields.size() > 1 && (previous_.empty() || trimmed(line).starts_with('"') || repeats(0) || repeats(1));
  if (fields.size() < required_ && (!ours || filled_width(fields) == 0)) return std::nullopt;
  if (fields.size() < required_)
    throw InputError(where, formatted("the row is cut short: it has {} of {} fields", fields.size(), required_));
  if (filled_width(fields) > headings_.size()) {
    throw InputError(where, formatted("the row has {} fields and the header {}; a value with a `{}` in it needs quotes",
                                      filled_width(fields), headings_.size(), separator_));
  }
  previous_ = fields;
  other_width_ = 0;
  return fields;
}

// With --print-details all, Nsight Compute puts tables of GPUs and links among its rows. Its own start with a number.
bool CsvTable::is_of_another_table(const CsvRow& fields) {
  if (fields.size() < 2 || (keys_.front() != "id" && keys_.front() != "process id")) return false;
  const auto is_number = [](const std::string& field) { return parse_decimal(field).has_value(); };
  if (!fields.front().empty() && std::ranges::none_of(fields, is_number)) other_width_ = filled_width(fields);
  return other_width_ != 0 && other_width_ < required_ && other_width_ >= filled_width(fields) &&
         other_width_ <= fields.size();
}

std::string CsvTable::field(const CsvRow& row, std::string_view column) const {
  return has(column) && index_of(column) < row.size() ? row[index_of(column)] : "";
}

}  // namespace cacheprobe::results
