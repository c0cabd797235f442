#include "results/report/formats.h"

#include "core/support/printable.h"
#include "core/support/text.h"
#include "results/report/columns.h"

namespace cacheprobe::results {
namespace {

// A spreadsheet takes text that starts with one of these for a formula, quoted or not. An apostrophe stops that.
std::string csv_text(std::string text) {
  text = printable(std::move(text));
  if (const std::string_view bare = trimmed(text); !bare.empty() && bare.find_first_of("=+-@") == 0)
    text.insert(0, "'");
  if (text.find_first_of("\",;\t\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

// Cells by their columns' names. The columns come in the order in which they are first met, within their groups.
class CsvSheet {
 public:
  enum class Group { identity, parameter, outcome, metric, access, remark };

  void begin_row() { rows_.emplace_back(); }

  void put(Group group, const std::string& name, std::string cell) {
    const auto [place, is_new] = places_.emplace(name, places_.size());
    if (is_new) order_.emplace(std::pair(group, place->second), name);
    rows_.back().resize(std::max(rows_.back().size(), place->second + 1));
    rows_.back()[place->second] = std::move(cell);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [place, name] : order_) text += csv_text(name) + ",";
    text.back() = '\n';
    for (const std::vector<std::string>& row : rows_) {
      for (const auto& [place, name] : order_) text += (place.second < row.size() ? row[place.second] : "") + ",";
      text.back() = '\n';
    }
    return text;
  }

 private:
  std::map<std::string, std::size_t> places_;
  std::map<std::pair<Group, std::size_t>, std::string> order_;
  std::vector<std::vector<std::string>> rows_;
};

// Two accesses can have one label, as where there is no line table. The second then gets " #2".
void put_accesses(CsvSheet& sheet, const PointResult& point) {
  constexpr auto group = CsvSheet::Group::access;
  std::map<std::string, int> uses;
  for (const AccessResult& access : point.by_access) {
    std::string label = access.label();
    if (const int use = ++uses[label]; use > 1) label += formatted(" #{}", use);
    sheet.put(group, label + " policy", csv_text(access.policy));
    for (const auto& [name, metric] : access.metrics.values) {
      sheet.put(group, formatted("{} {}", label, name), formatted("{}", metric.value));
      sheet.put(group, formatted("{} {}_uncertainty", label, name), formatted("{}", metric.uncertainty));
    }
    for (const auto& [name, metric] : access.prediction.values)
      sheet.put(group, formatted("{} {}_predicted", label, name), formatted("{}", metric.value));
  }
}

void put_metrics(CsvSheet& sheet, const PointResult& point) {
  constexpr auto group = CsvSheet::Group::metric;
  for (const auto& [name, metric] : point.metrics.values) {
    sheet.put(group, name, formatted("{}", metric.value));
    sheet.put(group, name + "_source", name_of(metric.source));
    // Where the parts do not add up to the whole, only their uncertainty says so.
    if (!point.by_access.empty() && name.find('.') != std::string::npos)
      sheet.put(group, name + "_uncertainty", formatted("{}", metric.uncertainty));
    if (unit_of(name) < Unit::rate) continue;
    sheet.put(group, name + "_min", metric.min ? formatted("{}", *metric.min) : "");
    sheet.put(group, name + "_max", metric.max ? formatted("{}", *metric.max) : "");
  }
  for (const auto& [name, metric] : point.prediction.values)
    sheet.put(group, name + "_predicted", formatted("{}", metric.value));
}

}  // namespace

std::string csv_report(const RunResult& run) {
  using Group = CsvSheet::Group;
  CsvSheet sheet;
  for (const ExperimentResult& experiment : run.experiments) {
    for (const PointResult& point : experiment.points) {
      const Target& target = experiment.target_of(point);
      sheet.begin_row();
      sheet.put(Group::identity, "experiment", csv_text(experiment.name));
      sheet.put(Group::identity, "point", std::to_string(experiment.number_of(point)));
      sheet.put(Group::identity, "gpu", run.kind == ResultKind::code ? "" : csv_text(target.name));
      sheet.put(Group::identity, "arch", target.arch != 0 ? arch_name(target.arch) : "");
      for (const auto& [key, value] : point.params) {
        const std::string text = literal_text(value);
        sheet.put(Group::parameter, key, std::holds_alternative<std::string>(value) ? csv_text(text) : text);
      }

      sheet.put(Group::outcome, "status", name_of(point.status));
      sheet.put(Group::outcome, "verdict", name_of(point.audit.verdict));
      sheet.put(Group::outcome, "sass", csv_text(joined(transformed(point.audit.accesses, &AccessAudit::sass), " ")));
      put_metrics(sheet, point);
      if (has_own_kernel(experiment)) put_accesses(sheet, point);
      sheet.put(Group::remark, "findings", csv_text(joined(transformed(point.findings, &Finding::id), " ")));
      sheet.put(Group::remark, "reason", csv_text(joined(point.reasons, "; ")));
    }
  }
  return sheet.text();
}

}  // namespace cacheprobe::results
