#include <utility>

#include "core/support/numerals.h"
#include "core/support/text.h"
#include "results/import/csv.h"
#include "results/import/transcript.h"

namespace cacheprobe::results {
namespace {

KernelIdentity ncu_identity(const CsvTable& table, const CsvRow& row, const Location& where) {
  const auto field = [&](std::string_view column) { return table.field(row, column); };
  if (field("kernel name").empty()) throw InputError(where, "the row names no kernel");
  const std::optional<std::uint64_t> invocations = table.has("invocations") ? whole_number(field("invocations")) : 1;
  if (!invocations) throw InputError(where, formatted("`{}` is no number of invocations", field("invocations")));
  if (!field("cc").empty() && arch_of_capability(field("cc")) == 0)
    throw InputError(where, formatted("`{}` is no compute capability", field("cc")));
  const std::string device = whole_number(field("device")) ? "device " + field("device") : field("device");
  return {.name = field("kernel name"),
          .device = device,
          .arch = arch_of_capability(field("cc")),
          .process = field("process id"),
          .launch = field("id"),
          .grid = field("grid size"),
          .block = field("block size"),
          .invocations = *invocations};
}

// A row for each metric of a launch or, with --print-summary, of a kernel.
RowReader ncu_long_reader(CsvTable table, const Location& header) {
  const bool summary = table.has("average");
  table.require({"kernel name", "metric name", "metric unit"}, header);
  table.require(summary ? CsvRow{"minimum", "maximum", "average"} : CsvRow{"id", "metric value"}, header);
  return [table, summary, is_first = true](std::string_view line, const Location& where,
                                           Transcript& transcript) mutable {
    // Each table is a run of its own, whose IDs start again.
    if (std::exchange(is_first, false)) transcript.latest_places.clear();
    const std::optional<CsvRow> row = table.row(line, where);
    const auto field = [&](std::string_view column) { return table.field(*row, column); };
    // The rows of rules, which are advice, have no metric.
    if (!row || field("metric name").empty()) return;
    if (!field("rule name").empty())
      throw InputError(where, "the value runs on into the next column; a value with a comma in it needs quotes");
    const KernelIdentity identity = ncu_identity(table, *row, where);
    PrintedKernel* known = transcript.latest(identity);
    transcript.separator = table.separator();
    transcript.add_ncu_figure(known != nullptr ? *known : transcript.add_kernel(identity, where),
                              {field("metric name"), field("metric unit"), field(summary ? "average" : "metric value"),
                               field("minimum"), field("maximum"), where},
                              field("section name"));
  };
}

bool is_raw_metric(const std::string& heading) {
  return heading.find('_') != std::string::npos && heading.find(' ') == std::string::npos;
}

// A counter's name starts with its unit, in lower case. If this does not, a spreadsheet has changed the heading.
std::string in_own_case(const std::string& heading) {
  const std::size_t unit_end = heading.find("__");
  const bool is_changed =
      unit_end < heading.find('.') && lowercase(heading.substr(0, unit_end)) != heading.substr(0, unit_end);
  return is_changed ? lowercase(heading) : heading;
}

// A row of units, and then one for each launch.
RowReader ncu_raw_reader(CsvTable table, const Location& header) {
  table.require({"id", "kernel name"}, header);
  table.require({lowercase(table.headings().back())}, header);
  return [table, units = CsvRow()](std::string_view line, const Location& where, Transcript& transcript) mutable {
    const std::optional<CsvRow> row = table.row(line, where);
    if (!row) return;
    if (table.field(*row, "id").empty() && table.field(*row, "kernel name").empty()) {
      if (joined(units, "").empty()) units = *row;
      if (!joined(*row, "").empty() && *row != units)
        throw InputError(where, "the row names no launch, and the units are in an earlier one");
      return;
    }
    if (units.empty()) throw InputError(where, "the row of units that belongs under the header is missing");
    transcript.separator = table.separator();
    PrintedKernel& kernel = transcript.add_kernel(ncu_identity(table, *row, where), where);
    for (std::size_t i = 0; i < table.headings().size(); ++i) {
      const std::string name = in_own_case(table.headings()[i]);
      if (is_raw_metric(name)) transcript.add_ncu_figure(kernel, {name, units.at(i), row->at(i), "", "", where}, "");
    }
    if (const PrintedFigure* name = kernel.find("device__attribute_display_name")) {
      const std::string number = table.field(*row, "device");
      kernel.identity.device = whole_number(number) ? formatted("{} ({})", name->value, number) : name->value;
    }
    const PrintedFigure* major = kernel.find("device__attribute_compute_capability_major");
    const PrintedFigure* minor = kernel.find("device__attribute_compute_capability_minor");
    if (kernel.identity.arch == 0 && major != nullptr && minor != nullptr)
      kernel.identity.arch = arch_of_capability(major->value + "." + minor->value);
  };
}

}  // namespace

RowReader ncu_reader(std::string_view header, const Location& where) {
  const std::optional<CsvTable> table = CsvTable::with_column(header, "kernel name");
  if (!table) return {};
  if (table->has("metric name") || table->has("metric value")) return ncu_long_reader(*table, where);
  const CsvRow& headings = table->headings();
  return std::ranges::any_of(headings, is_raw_metric) ? ncu_raw_reader(*table, where) : RowReader();
}

}  // namespace cacheprobe::results
