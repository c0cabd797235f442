#include "results/report/program_kernels.h"

#include "core/result/signature.h"
#include "core/support/names.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/table.h"

namespace cacheprobe::results {
namespace {

void add_to_total(ProgramKernel& total, const ProgramKernel& kernel) {
  total.launches += kernel.launches;
  total.time_us += kernel.time_us;
}

}  // namespace

std::string short_kernel_name(const Signature& signature, std::size_t longest) {
  std::string instance = signature.instance.substr(signature.instance.starts_with("void ") ? 5 : 0);
  if (instance.size() <= longest) return instance;
  std::string name;
  for (const char c : instance) {
    name += c;
    if (name.ends_with("(anonymous namespace)::")) name.erase(name.rfind('('));
    if (name.ends_with("::")) name.erase(name.find_last_of("<(, )}>") + 1);
  }
  if (name.size() <= longest) return name;
  // Generated names, such as Inductor's, differ at their ends.
  const std::size_t end = instance == signature.function ? longest / 3 : 0;
  return name.substr(0, longest - end - 3) + "..." + name.substr(name.size() - end);
}

std::string program_kernels_text(const std::vector<ProgramKernel>& kernels, const Screen& screen) {
  constexpr std::size_t most_rows = 12;
  constexpr std::size_t for_other_columns = 52;
  const std::size_t longest_name = std::clamp<std::size_t>(screen.width, 80, 132) - for_other_columns;
  std::vector<ProgramKernel> rows;
  ProgramKernel rest;
  ProgramKernel all{.name = "all kernels"};
  for (const ProgramKernel& kernel : kernels) {
    add_to_total(all, kernel);
    if (rows.size() >= most_rows && kernel.note.empty() && !screen.verbose) {
      add_to_total(rest, kernel);
    } else {
      rows.emplace_back(kernel).name =
          screen.verbose ? kernel.name : short_kernel_name(parse_signature(kernel.name), longest_name);
    }
  }
  rest.name = formatted("{} more (-v)", kernels.size() - rows.size());
  if (rows.size() < kernels.size()) rows.push_back(rest);
  if (kernels.size() > 1) rows.push_back(all);

  std::vector<Column> columns{{.heading = "kernel"},
                              {.heading = "launches", .right_aligned = true},
                              {.heading = "total us", .right_aligned = true},
                              {.heading = "share", .right_aligned = true, .dispensable = spare_column},
                              {.heading = "note"}};
  for (const ProgramKernel& row : rows) {
    const bool is_timed = row.time_us > 0;
    add_row(columns, {printable_line(row.name), is_timed ? count_text(static_cast<double>(row.launches)) : "",
                      is_timed ? formatted("{:.1f}", row.time_us) : "",
                      is_timed ? formatted("{:.1f}%", 100 * row.time_us / all.time_us) : "", printable_line(row.note)});
  }
  return render_table(without_empty_columns(columns), screen);
}

}  // namespace cacheprobe::results
