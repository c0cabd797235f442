#include "results/report/by_access.h"

#include <cmath>

#include "core/result/signature.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/columns.h"
#include "results/report/program_kernels.h"

namespace cacheprobe::results {
namespace {

constexpr std::array part_figures{"l1_sectors", "l1_hit_rate", "l2_hit_rate", "l2_miss_bytes"};
constexpr std::size_t most_access_tables = 6;

void add_figure_columns(std::vector<Column>& columns, const auto& parts) {
  for (const char* name : part_figures) {
    columns.push_back({.heading = find_metric(name)->heading,
                       .cells = transformed(parts, [&](const auto& part) { return part_cell(name, part.metrics); }),
                       .right_aligned = true,
                       .dispensable = unit_of(name) == Unit::count ? spare_column : 0});
  }
}

std::vector<Column> columns_by_access(const PointResult& point) {
  std::vector<Column> columns{{"access"}, {"policy"}};
  for (const AccessResult& access : point.by_access) add_row(columns, {access.label(), access.policy});
  add_figure_columns(columns, point.by_access);
  for (const auto& [name, heading] : {std::pair("l1_hit_rate", "L1 model"), std::pair("l2_hit_rate", "L2 model")}) {
    Column predicted{.heading = heading, .cells = {}, .right_aligned = true};
    for (const AccessResult& access : point.by_access) {
      const bool has_it = access.prediction.find(name) != nullptr;
      predicted.cells.push_back(has_it ? metric_cell(name, access.prediction) : Cell());
    }
    columns.push_back(std::move(predicted));
  }
  return without_empty_columns(std::move(columns));
}

// A buffer that is the sum of one load would repeat that load's row.
std::vector<BufferResult> buffers_worth_showing(const PointResult& point) {
  std::vector<BufferResult> buffers = buffers_by_window(point);
  if (!buffers.empty()) return buffers;
  bool says_more = false;
  for (const BufferResult& buffer : point.by_buffer) {
    const auto loads = std::ranges::count_if(point.by_access, [&](const AccessResult& access) {
      return is_read(access) && access.argument == buffer.argument;
    });
    if (loads > 0) buffers.push_back(buffer);
    says_more = says_more || (loads > 1 && !buffer.metrics.values.empty());
  }
  return says_more ? buffers : std::vector<BufferResult>();
}

std::vector<Column> columns_by_buffer(const std::vector<BufferResult>& buffers) {
  std::vector<Column> columns{{"buffer"}, {"size", {}, true}};
  for (const BufferResult& buffer : buffers)
    add_row(columns, {buffer.argument.label(), buffer.bytes > 0 ? bytes_text(static_cast<double>(buffer.bytes)) : ""});
  add_figure_columns(columns, buffers);
  return without_empty_columns(std::move(columns));
}

// A point that was not run may have the audit's rows alone.
std::vector<Column> audited_access_columns(const PointResult& point) {
  std::vector<Column> columns{{"access"}, {"policy"}, {"SASS"}, {"audit"}};
  for (std::size_t i = 0; i < point.audit.accesses.size(); ++i) {
    const AccessAudit& audit = point.audit.accesses[i];
    const AccessFacts facts = audit.facts.value_or(AccessFacts());
    const bool has_row = point.by_access.size() == point.audit.accesses.size();
    const std::string label(trimmed(formatted("{} {} {}", facts.source, facts.op, facts.argument)));
    const std::string sass = audit.sass.empty() ? "-" : joined(split(audit.sass, ' '), "\n");
    add_row(columns, {has_row ? point.by_access[i].label() : label, has_row ? point.by_access[i].policy : facts.policy,
                      sass + (audit.hint.empty() ? "" : "\n+" + audit.hint)});
    columns.back().cells.push_back(verdict_cell(audit.verdict));
  }
  return columns;
}

// Why the tables have a `-`. Each reason is said once, with the rows that it concerns unless it is the only one.
std::vector<std::string> absence_notes(const PointResult& point, const std::vector<BufferResult>& buffers) {
  struct Note {
    std::string reason;
    std::vector<std::string> headings;
    std::vector<std::string> rows = {};
  };
  std::vector<Note> notes;
  const auto add = [&](const std::string& row, const Metrics& metrics) {
    std::map<std::string, std::vector<std::string>> headings;
    for (const char* name : part_figures) {
      if (const std::string* reason = find_mapped(metrics.absent, name))
        headings[*reason].emplace_back(find_metric(name)->heading);
    }
    for (const auto& entry : headings) {
      auto note = std::ranges::find_if(
          notes, [&](const Note& other) { return other.reason == entry.first && other.headings == entry.second; });
      if (note == notes.end()) note = notes.insert(note, {.reason = entry.first, .headings = entry.second});
      note->rows.push_back(row);
    }
  };
  for (const AccessResult& access : point.by_access) add(access.label(), access.metrics);
  for (const BufferResult& buffer : buffers) add("buffer " + buffer.argument.label(), buffer.metrics);
  if (notes.empty()) return {};
  if (std::ranges::all_of(notes, [&](const Note& note) { return note.reason == notes.front().reason; }))
    return {"no figure (-): " + notes.front().reason};
  std::vector<std::string> loads;
  for (const AccessResult& access : point.by_access) {
    if (is_read(access)) loads.push_back(access.label());
  }
  return transformed(notes, [&](const Note& note) {
    const std::string rows = loads.size() > 1 && note.rows == loads ? "any load" : joined(note.rows, ", ");
    return formatted("no {} for {}: {}", joined(note.headings, ", "), rows, note.reason);
  });
}

// A library's parameters can hold one pointer many times over.
bool repeats_another(const BufferResult& buffer, const PointResult& point) {
  const std::string* reason = find_mapped(buffer.metrics.absent, "l2_read_sectors");
  const auto goes_through_it = [&](const AccessResult& access) { return access.argument.id() == buffer.argument.id(); };
  return reason != nullptr && reason->starts_with(same_memory_reason) &&
         std::ranges::none_of(point.by_access, goes_through_it);
}

// Points that were not run often differ in their data alone, so those with one table share it.
std::vector<std::vector<std::size_t>> rows_by_table(const ExperimentResult& experiment) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::string, std::size_t> places;
  for (const PointResult& point : experiment.points) {
    const bool ran = on_gpu(point.method) || is_replayed(point);
    if (ran ? point.by_access.empty() : point.audit.accesses.empty()) continue;
    const auto row = static_cast<std::size_t>(experiment.number_of(point));
    const std::string key =
        ran ? std::to_string(row)
            : signature_of(point.params).instance + render_table(audited_access_columns(point), false);
    const auto [place, is_new] = places.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(row);
  }
  return groups;
}

}  // namespace

std::vector<BufferResult> buffers_by_window(const PointResult& point) {
  const auto any_access_has = [&](const char* name) {
    return std::ranges::any_of(point.by_access,
                               [&](const auto& access) { return access.metrics.find(name) != nullptr; });
  };
  // Then even a buffer with no figures has a reason to tell.
  const bool has_sectors_alone = any_access_has("l1_sectors") && !any_access_has("l2_read_sectors");
  std::vector<BufferResult> buffers;
  bool says_more = false;
  for (const BufferResult& buffer : point.by_buffer) {
    const Metric* sectors = buffer.metrics.find("l1_sectors");
    if (sectors != nullptr ? sectors->value == 0 : buffer.metrics.absent.empty()) continue;
    if (repeats_another(buffer, point)) continue;
    buffers.push_back(buffer);
    // A sum of loads has a figure only if they have, and otherwise the reason of one of them.
    const std::string* reason = find_mapped(buffer.metrics.absent, "l2_read_sectors");
    const auto explains_it = [&](const AccessResult& access) {
      if (!is_read(access) || access.argument.id() != buffer.argument.id()) return false;
      const std::string* own = find_mapped(access.metrics.absent, "l2_read_sectors");
      return reason != nullptr ? own != nullptr && *own == *reason : own == nullptr && sectors != nullptr;
    };
    says_more =
        says_more || ((reason == nullptr || has_sectors_alone) && std::ranges::none_of(point.by_access, explains_it));
  }
  return says_more ? buffers : std::vector<BufferResult>();
}

std::string uncertain_bytes_text(double bytes, double uncertainty) {
  if (uncertainty <= 0 || uncertainty < 0.01 * bytes) return bytes_text(bytes);
  const double larger = std::max(bytes, uncertainty);
  const double unit = std::pow(1024, std::clamp(std::floor(std::log2(larger) / 10), 0.0, 4.0));
  const int decimals = uncertainty >= 2 * unit || unit == 1 ? 0 : (uncertainty >= 0.2 * unit ? 1 : 2);
  const double steps = std::pow(10, decimals);
  return formatted("{:.{}f}±{:.{}f} {}", bytes / unit, decimals, std::ceil(uncertainty / unit * steps) / steps,
                   decimals, split(bytes_text(unit), ' ').back());
}

Cell part_cell(const std::string& name, const Metrics& metrics) {
  const Metric* metric = metrics.find(name);
  if (metric == nullptr && !metrics.absent.contains(name)) return {};
  if (metric != nullptr && unit_of(name) == Unit::bytes)
    return {uncertain_bytes_text(metric->value, metric->uncertainty)};
  return metric_cell(name, metrics);
}

AccessTables access_tables(const PointResult& point) {
  AccessTables shown;
  const bool has_figures = on_gpu(point.method) || is_replayed(point);
  if (!has_figures && !point.audit.accesses.empty()) shown.tables.push_back(audited_access_columns(point));
  if (contains(transformed(point.by_access, &AccessResult::file), sass_file)) {
    shown.notes.emplace_back(
        "an access with no source line goes by the address of its first instruction in the kernel's SASS; build with "
        "-lineinfo for lines");
  }
  if (!has_figures || point.by_access.empty()) return shown;
  if (point.metrics.find("time_us") != nullptr) shown.sentence = metric_cell("time_us", point.metrics).text + " us. ";
  shown.sentence += (is_replayed(point) ? "Predicted from its trace: " : "") + misses_sentence(point);
  shown.tables.push_back(columns_by_access(point));
  const std::vector<BufferResult> buffers = buffers_worth_showing(point);
  if (!buffers.empty()) shown.tables.push_back(columns_by_buffer(buffers));
  const std::vector<std::string> absences = absence_notes(point, buffers);
  shown.notes.insert(shown.notes.begin(), absences.begin(), absences.end());
  return shown;
}

std::string access_text(const std::string& title, const AccessTables& shown, const Screen& screen) {
  std::string text = screen.wrapped(title + (title.empty() || shown.sentence.empty() ? "" : ": ") + shown.sentence);
  for (const std::vector<Column>& table : shown.tables) text += "\n" + render_table(table, screen);
  if (!shown.notes.empty()) text += "\n";
  for (const std::string& note : shown.notes) text += screen.wrapped("  " + note, 4);
  return text;
}

std::string by_access_text(const ExperimentResult& experiment, const Screen& screen) {
  const std::vector<std::vector<std::size_t>> groups = rows_by_table(experiment);
  const bool shows_all = screen.verbose || groups.size() <= most_access_tables;
  const std::size_t shown = shows_all ? groups.size() : most_access_tables / 2;
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    const PointResult& point = experiment.points[groups[i].front() - 1];
    std::string title = short_kernel_name(signature_of(point.params));
    if (experiment.points.size() > 1) title += ", #" + rows_text(groups[i]);
    if (experiment.points.size() > 1 && groups[i].size() == 1) title += " " + point_label(experiment, point);
    text += "\n" + access_text(title, access_tables(point), screen);
  }
  if (shown < groups.size()) {
    text += "\n" + screen.wrapped(formatted("--verbose shows {} more tables by access. Or pick a point with --set.",
                                            groups.size() - shown));
  }
  return text;
}

std::string kernels_text(const ExperimentResult& experiment, const Screen& screen) {
  std::vector<std::string> lines;
  for (const PointResult& point : experiment.points) {
    const Value* kernel = find_param(point.params, "kernel");
    const Value* file = find_param(point.params, "kernel.file");
    if (kernel == nullptr || file == nullptr) continue;
    // The file of a captured kernel is none of the user's.
    const bool is_captured =
        find_param(point.params, "kernel.capture") != nullptr && !contains(experiment.axes, "kernel.file");
    const bool is_long = literal_text(*kernel).size() > 200 && !screen.verbose;
    if (is_captured && (is_long || *kernel == Value(experiment.name))) continue;
    const std::string line = screen.wrapped((is_captured ? "" : literal_text(*file) + ": ") + literal_text(*kernel), 4);
    if (!contains(lines, line)) lines.push_back(line);
  }
  return joined(lines, "");
}

}  // namespace cacheprobe::results
