#include "results/import/transcript.h"

#include <set>
#include <utility>

#include "core/support/decimal.h"
#include "core/support/lines.h"
#include "core/support/numerals.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

using NcuCells = std::vector<std::string>;  // The name, the unit and the values.

constexpr std::size_t widest_ncu_name = 110;  // A longer one runs on into the next line.

constexpr const char* clipped_table =
    "the table is cut off or wrapped at its right edge, so its values are not whole; copy it from a wider window, or "
    "run ncu with --csv";

std::vector<std::string> split_at_blanks(std::string_view line) {
  std::vector<std::string> words;
  for (std::string_view word; !(word = next_piece(line, " \t")).empty();) words.emplace_back(word);
  return words;
}

bool is_ncu_counter(std::string_view word) {
  const bool plain = word.find_first_of("\",;=()") == std::string_view::npos;
  return plain && word.find("__") != std::string_view::npos && !word.starts_with('_');
}

bool is_ncu_value(const std::string& word) {
  const Numeral numeral = split_numeral(word);
  return (!numeral.digits.empty() && numeral.suffix.empty()) || contains(std::array{"n/a", "nan", "inf"}, word);
}

// The words of a label start with a capital. Those of a unit do only where that is a prefix.
bool is_ncu_unit(const std::string& word) {
  if (word == "%") return true;
  const std::string_view unprefixed = std::string_view(word).substr(word.find_first_of("KMGT") == 0 ? 1 : 0);
  for (const std::string_view base : {"byte", "hz", "cycle", "second", "nsecond", "usecond", "msecond", "sector",
                                      "request", "inst", "warp", "block", "thread", "register", "branches"}) {
    if (unprefixed.starts_with(base)) return true;
  }
  return contains(std::array{"s", "ms", "us", "ns"}, word);
}

// For a row whose blanks have collapsed. Empty if it is no row.
std::optional<NcuCells> cells_by_words(std::vector<std::string> words, std::size_t values) {
  std::erase(words, "(!)");
  if (words.empty()) return std::nullopt;
  if (is_ncu_counter(words.front()) && values == 1) {
    const bool has_unit =
        words.size() > 1 &&
        (is_ncu_unit(words[1]) || (words.size() == 3 && is_ncu_value(words[2]) && !is_ncu_value(words[1])));
    return NcuCells{words.front(), has_unit ? words[1] : "",
                    joined({words.begin() + (has_unit ? 2 : 1), words.end()}, " ")};
  }
  // The blank in 1 024 is a thousands separator.
  while (values == 1 && words.size() > 2 && only_digits(words[words.size() - 2]) &&
         is_ncu_value(words[words.size() - 2] + " " + words.back())) {
    words[words.size() - 2] += " " + words.back();
    words.pop_back();
  }
  if (words.size() <= values) return std::nullopt;
  const auto first_value = words.end() - static_cast<std::ptrdiff_t>(values);
  const bool has_unit = first_value - words.begin() > 1 && (is_ncu_unit(first_value[-1]) || first_value[-2] == "SMs");
  const auto name_end = first_value - (has_unit ? 1 : 0);
  if (!std::all_of(first_value, words.end(), is_ncu_value) || leading_decimal(words.front())) return std::nullopt;
  NcuCells cells{joined({words.begin(), name_end}, " "), has_unit ? *name_end : ""};
  cells.insert(cells.end(), first_value, words.end());
  return cells;
}

// Empty unless the row keeps to the columns. Its last cell reaches the last column, if only with blanks.
std::optional<NcuCells> cells_by_columns(std::string_view line, const std::vector<std::size_t>& ends) {
  if (ends.empty() || line.size() <= ends[ends.size() - 2] + 1 || line.find('\t') != std::string_view::npos)
    return std::nullopt;
  NcuCells cells;
  std::size_t start = 0;
  for (std::size_t i = 0; i + 1 < ends.size(); start = ends[i++]) {
    if (line[ends[i]] != ' ') return std::nullopt;
    cells.emplace_back(trimmed(line.substr(start, ends[i] - start)));
  }
  cells.emplace_back(trimmed(line.substr(start)));
  const bool has_no_unit = cells[1].empty();
  if (!has_no_unit && (cells[1].find(' ') != std::string::npos || is_ncu_value(cells[1]))) return std::nullopt;
  // A row that has lost its indent has its unit in the name's column.
  if (cells[0].find("  ") != std::string::npos) return std::nullopt;
  return cells;
}

bool is_ncu_rule(std::string_view bare) {
  return bare.starts_with("---") && bare.find_first_not_of("- ") == std::string_view::npos;
}

bool is_clipped_header(std::string_view header) {
  const auto is_start_of = [&](std::string_view whole) { return whole.starts_with(header) && whole != header; };
  return is_start_of("Metric Name Metric Unit Metric Value") ||
         is_start_of("Metric Name Metric Unit Minimum Maximum Average");
}

// Advice, and the titles of charts and of other tables.
bool starts_ncu_prose(const std::vector<std::string>& words) {
  return contains(std::array{"OPT", "INF", "WRN", "ERR", "Warning:", "Table", "NVTX", "```"}, words.front()) ||
         words.front().starts_with("==");
}

// The 4100 of "[4100] app@127.0.0.1", and empty for any other line.
std::string ncu_process_in(std::string_view bare) {
  const std::string_view number = bare.substr(1, bare.find(']') - 1);
  const bool is_process = bare.starts_with('[') && only_digits(number) && bare.find('@') != std::string_view::npos;
  return std::string(is_process ? number : "");
}

// People paste parts of the text, so a table needs no title, rule or header, and its blanks may have collapsed.
class NcuTextReader {
 public:
  explicit NcuTextReader(Transcript& transcript) : transcript_(transcript) {}

  void read(std::string_view line, const Location& where) {
    const std::string_view bare = trimmed(line);
    if (ends_long_row(bare)) return;
    if (bare.empty()) {
      if (has_rows_ && rows_ == Rows::any) rows_ = Rows::counters;
      return;
    }
    narrow_row_.reset();
    const std::vector<std::string> words = split_at_blanks(bare);
    if (words.empty()) return;
    if (std::string process = ncu_process_in(bare); !process.empty()) {
      process_ = std::move(process);
      device_ = {};
      start_table(Rows::bare_counters);
    } else if (const std::optional<NcuTitle> title = parse_ncu_title(bare)) {
      start_kernel(*title);
    } else if (words.front() == "Section:") {
      section_ = joined({words.begin() + 1, words.end()}, " ");
      // No launch has a section twice, so the title of the next was left out.
      if (sections_.contains(section_)) start_kernel({.identity = {.name = "(no name)"}});
      sections_.insert(section_);
      start_table(Rows::any);
    } else if (is_ncu_rule(bare)) {
      // The rule of a table with no header, which ends in 30 dashes.
      if (words.size() == 3 && words[0].size() == 70 && words[1].size() == 15 && words[2].size() < 30 && !has_rows_)
        throw InputError(where, clipped_table);
      read_rule(line);
    } else if (bare.starts_with("Metric Name")) {
      const std::string header = joined(words, " ");
      if (is_clipped_header(header)) throw InputError(where, clipped_table);
      values_ = header.ends_with("Minimum Maximum Average") ? 3 : 1;
      rows_ = header.starts_with("Metric Name Metric Unit") ? Rows::any : Rows::bare_counters;
      has_rows_ = false;
    } else if (starts_ncu_prose(words)) {
      start_table(Rows::bare_counters);
    } else if (const std::optional<NcuCells> cells = cells_of(line, where)) {
      has_rows_ = true;
      if (cells->front().size() == widest_ncu_name) {
        long_row_ = {.cells = *cells, .where = where};
      } else {
        add_row(*cells, where);
      }
    }
  }

  // Throws InputError if the text ends within a value.
  void finish() {
    ends_long_row("");
    if (narrow_row_) throw InputError(*narrow_row_, "the row is cut short: it ends before the table's rule does");
  }

 private:
  // Which rows can come next: only counters that need no table to be recognised, any counter, or also labels.
  enum class Rows { bare_counters, counters, any };

  struct Row {
    NcuCells cells;
    Location where;
  };

  // Adds the row that was held back, if any. Returns whether `bare` is the rest of its name.
  bool ends_long_row(std::string_view bare) {
    if (!long_row_) return false;
    Row row = *std::exchange(long_row_, std::nullopt);
    const bool is_rest_of_name = !bare.empty() && bare.find_first_of(" -`") == std::string_view::npos;
    if (is_rest_of_name) row.cells.front() += bare;
    add_row(row.cells, row.where);
    return is_rest_of_name;
  }

  void start_kernel(const NcuTitle& title) {
    start_table(Rows::counters);
    if (title.identity.name.empty()) {
      device_ = title.identity;
      return;
    }
    identity_ = title.identity;
    if (identity_.device.empty()) {
      identity_.device = device_.device;
      identity_.arch = device_.arch;
    }
    values_ = title.is_summary ? 3 : 1;
    place_.reset();
    sections_.clear();
  }

  void start_table(Rows rows) {
    rows_ = rows;
    has_rows_ = false;
    column_ends_.clear();
  }

  void read_rule(std::string_view line) {
    if (has_rows_) return start_table(Rows::bare_counters);
    std::vector<std::size_t> widths;
    column_ends_.clear();
    rule_indent_ = line.find('-');
    std::string_view rest = line;
    for (std::string_view dashes; !(dashes = next_piece(rest, " \t")).empty();) {
      widths.push_back(dashes.size());
      column_ends_.push_back(line.size() - rest.size());
    }
    // Up to 2022, every table had these widths and no header.
    const bool has_no_header = widths == std::vector<std::size_t>{70, 15, 30};
    if (has_no_header || rows_ == Rows::counters) rows_ = Rows::any;
    if (widths.size() != values_ + 2) column_ends_.clear();
  }

  std::optional<NcuCells> cells_of(std::string_view line, const Location& where) {
    const std::vector<std::string> words = split_at_blanks(line);
    const bool names_a_counter = is_ncu_counter(words.front());
    if (rows_ == Rows::bare_counters) {
      const bool is_bare_row = names_a_counter && words.front().find('.') != std::string::npos && words.size() <= 3 &&
                               is_ncu_value(words.back());
      return is_bare_row ? cells_by_words(words, 1) : std::nullopt;
    }
    std::optional<NcuCells> cells = cells_by_columns(line, column_ends_);
    // The rule may have lost its indent in a paste, and the row not.
    if (cells && !cells->front().empty() && line.find_first_not_of(' ') != rule_indent_) cells.reset();
    if (!cells) return names_a_counter || rows_ == Rows::any ? cells_by_words(words, values_) : std::nullopt;
    // A list of instances runs on over further lines, which have no name.
    if (cells->front().empty()) return std::nullopt;
    if (values_ == 1 && line.size() < column_ends_.back()) narrow_row_ = where;
    return cells;
  }

  void add_row(const NcuCells& cells, const Location& where) {
    const bool is_summary = cells.size() > 3;
    if (!place_) {
      identity_.process = process_;
      if (!is_summary) identity_.launch = std::to_string(launches_++);
      place_ = transcript_.kernels.size();
      transcript_.add_kernel(identity_, where);
    }
    std::string value = cells.back();
    if (value.find('(') != std::string::npos && value.find(')') == std::string::npos) value += " ...)";
    transcript_.add_ncu_figure(transcript_.kernels[*place_],
                               {.name = cells[0],
                                .unit = cells[1],
                                .value = value,
                                .min = is_summary ? cells[2] : "",
                                .max = is_summary ? cells[3] : "",
                                .where = where},
                               section_);
  }

  Transcript& transcript_;
  KernelIdentity identity_{.name = "(no name)"};
  KernelIdentity device_;  // In a summary for each GPU, the device whose kernels follow.
  std::string process_;
  std::size_t launches_ = 0;
  std::optional<std::size_t> place_;  // The kernel's index in the transcript, once it has a figure.
  std::set<std::string> sections_;    // The sections seen so far for this kernel.
  std::string section_;

  Rows rows_ = Rows::bare_counters;
  bool has_rows_ = false;
  std::size_t values_ = 1;                // Columns of values: 3 in a summary.
  std::vector<std::size_t> column_ends_;  // From the table's rule; empty if it has none.
  std::size_t rule_indent_ = 0;
  std::optional<Row> long_row_;         // The last row, if its name may go on.
  std::optional<Location> narrow_row_;  // The last line, if it stops short of the rule's end.
};

}  // namespace

bool read_ncu_text(std::string_view text, const std::string& origin, Transcript& transcript) {
  const std::size_t kernels_before = transcript.kernels.size();
  NcuTextReader reader(transcript);
  for (Location where{origin, 1}; !text.empty(); ++where.line) reader.read(take_line(text), where);
  reader.finish();
  return transcript.kernels.size() > kernels_before;
}

}  // namespace cacheprobe::results
