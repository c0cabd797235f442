#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/support/error.h"
#include "results/import/profile.h"

namespace cacheprobe::results {

constexpr std::size_t most_profiled_kernels = 100'000;
constexpr std::size_t most_profiled_figures = 4'000'000;

// A figure that is still text, since what "1.024" means depends on the rest of the file.
struct PrintedFigure {
  std::string name;
  std::string unit;  // Empty from nvprof, which puts it in the value.
  std::string value;
  std::string min;  // Both empty where the table has no such columns.
  std::string max;
  Location where;
};

struct PrintedKernel {
  KernelIdentity identity;
  std::map<std::string, PrintedFigure> figures = {};

  [[nodiscard]] const PrintedFigure* find(const std::string& name) const { return find_mapped(figures, name); }
};

// What the tables of a file have said so far. Each function that adds to it throws InputError past a limit.
struct Transcript {
  std::vector<PrintedKernel> kernels;
  std::string process;  // The pid in the last ==pid== line.
  char separator = ',';
  std::map<std::vector<std::string>, std::size_t> latest_places;  // The index in `kernels` of each identity.
  std::size_t figure_count = 0;

  PrintedKernel& add_kernel(const KernelIdentity& identity, const Location& where);

  // The last with that identity, whatever its invocations; null if there is none.
  [[nodiscard]] PrintedKernel* latest(const KernelIdentity& identity);

  void add_figure(PrintedKernel& kernel, PrintedFigure figure);

  // Nsight Compute's sections repeat its counters and reuse its labels: "Memory Throughput" is a percentage in one and
  // bytes a second in another.
  void add_ncu_figure(PrintedKernel& kernel, PrintedFigure figure, const std::string& section);
};

// Takes each line under a header, and passes over the program's own output. Throws InputError for a damaged row.
using RowReader = std::function<void(std::string_view line, const Location& where, Transcript& transcript)>;

// Empty unless `header` is the header of one of that profiler's tables.
[[nodiscard]] RowReader nvprof_reader(std::string_view header, const Location& where);
[[nodiscard]] RowReader ncu_reader(std::string_view header, const Location& where);

// A line of Nsight Compute's text that says whose tables follow:
//   scale(float *) (4096, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
// A summary for each GPU has a line with the device alone, and then the name is empty.
struct NcuTitle {
  KernelIdentity identity;  // With no process or launch.
  bool is_summary = false;
};

// Empty for any other line.
[[nodiscard]] std::optional<NcuTitle> parse_ncu_title(std::string_view line);

// Reads what Nsight Compute prints without --csv, and returns whether it found any figure. Throws InputError.
[[nodiscard]] bool read_ncu_text(std::string_view text, const std::string& origin, Transcript& transcript);

// Turns printed figures into numbers. Throws InputError for one that is damaged or can be read in two ways.
[[nodiscard]] std::vector<ProfiledKernel> read_values(const Transcript& transcript, ProfilerTool tool);

}  // namespace cacheprobe::results
