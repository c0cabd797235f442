#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "results/import/transcript.h"

namespace cacheprobe::results {

// A line of Nsight Compute's text that says whose tables follow:
//   scale(float *) (4096, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
// A summary for each GPU has a line with the device alone, and then the name is empty.
struct NcuTitle {
  KernelIdentity identity;  // With no process or launch.
  bool is_summary = false;
};

// Empty for any other line.
[[nodiscard]] std::optional<NcuTitle> parse_ncu_title(std::string_view line);

// Reads what Nsight Compute prints without --csv. People paste parts of it, so a table needs no title, rule or header,
// and its blanks may have collapsed.
class NcuTextReader {
 public:
  // Takes each line of the file. Throws InputError.
  void read(std::string_view line, const Location& where, Transcript& transcript);

  // Throws InputError if the text ends within a value.
  void finish(Transcript& transcript);

 private:
  // Which rows can come next: only counters that need no table to be recognised, any counter, or also labels.
  enum class Rows { bare_counters, counters, any };

  struct Row {
    std::vector<std::string> cells;
    Location where;
  };

  // Adds the row that was held back, if any. Returns whether `bare` is the rest of its name.
  bool ends_long_row(std::string_view bare, Transcript& transcript);
  void start_kernel(const NcuTitle& title);
  void start_table(Rows rows);
  void read_rule(std::string_view line);
  [[nodiscard]] std::optional<std::vector<std::string>> cells_of(std::string_view line, const Location& where);
  void add_row(const std::vector<std::string>& cells, const Location& where, Transcript& transcript);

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

}  // namespace cacheprobe::results
