#include "report/terminal.h"

#include <map>

#include "report/columns.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

std::string target_text(const Target& target) { return formatted("{} ({})", target.name, arch_name(target.arch)); }

std::string headline(const RunResult& run) {
  const std::string& cuda = run.conditions.cuda_version;
  const std::string gpu = target_text(run.experiments.front().target);
  switch (run.conditions.method) {
    case Method::counters:
      return formatted("{}, CUDA {}: hit rates from hardware counters.", gpu, cuda);
    case Method::latency:
      return formatted("{}, CUDA {}: hit rates from load latency, valid if nothing else uses the GPU.", gpu, cuda);
    case Method::timing_only:
      return formatted("{}, CUDA {}: times and planned counts, with no hit rates.", gpu, cuda);
    case Method::model:
      return formatted("Predictions of the cache model for {}. Nothing was measured.", gpu);
    default:
      return formatted("SASS audit with CUDA {}. Nothing is run, so only `sass` expectations are checked.", cuda);
  }
}

std::string opening(const RunResult& run) {
  const Conditions& conditions = run.conditions;
  if (conditions.cause.empty()) return wrapped(headline(run));
  return wrapped(headline(run)) +
         wrapped(formatted("{}: {}.", conditions.on_gpu() ? "No counters" : "Cannot measure here", conditions.cause));
}

// "1-3, 7".
std::string rows_text(const std::vector<std::size_t>& rows) {
  std::vector<std::string> runs;
  for (std::size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
    while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
    runs.push_back(end - begin == 1 ? std::to_string(rows[begin]) : formatted("{}-{}", rows[begin], rows[end - 1]));
  }
  return joined(runs, ", ");
}

// Each remark once, with the rows that it concerns.
class Remarks {
 public:
  void add(std::size_t row, const std::string& label, const std::string& text) {
    const auto [place, is_new] = index_.emplace(std::pair(label, text), remarks_.size());
    if (is_new) remarks_.push_back({label, text, {}});
    std::vector<std::size_t>& rows = remarks_[place->second].rows;
    if (rows.empty() || rows.back() != row) rows.push_back(row);
  }

  [[nodiscard]] std::string text() const {
    std::string result;
    for (const Remark& remark : remarks_) {
      result += wrapped(formatted("  {} #{}: {}", remark.label, rows_text(remark.rows), remark.text), 4);
    }
    return result;
  }

 private:
  struct Remark {
    std::string label;
    std::string text;
    std::vector<std::size_t> rows;
  };
  std::vector<Remark> remarks_;
  std::map<std::pair<std::string, std::string>, std::size_t> index_;
};

std::string remarks_text(const ExperimentResult& experiment, const Conditions& conditions) {
  std::vector<std::string> explained;  // The metrics whose absence the opening lines do not explain.
  if (conditions.on_gpu()) explained.emplace_back("bandwidth_gbs");
  if (conditions.method != Method::timing_only) explained.insert(explained.end(), {"l1_hit_rate", "l2_hit_rate"});
  explained.insert(explained.end(), experiment.counters.begin(), experiment.counters.end());
  Remarks remarks;
  std::size_t row = 0;
  for (const PointResult& point : experiment.points) {
    ++row;
    for (const std::string& reason : point.reasons) remarks.add(row, name_of(point.status), reason);
    if (point.status < Status::unsupported && point.audit.verdict > Verdict::unchecked)
      remarks.add(row, "as expected", point.audit.reason);
    for (const Finding& finding : point.findings) remarks.add(row, "note", finding.text);
    for (const std::string& name : explained) {
      const auto reason = point.metrics.absent.find(name);
      if (reason != point.metrics.absent.end() && point.status != Status::error)
        remarks.add(row, "no " + name, reason->second);
    }
  }
  return remarks.text();
}

std::string summary(const RunResult& run, bool colour) {
  std::map<Status, std::size_t> counts;
  std::size_t points = 0;
  for (const ExperimentResult& experiment : run.experiments) {
    points += experiment.points.size();
    for (const PointResult& point : experiment.points) ++counts[point.status];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [status, count] : counts) {
    parts.push_back(coloured(formatted("{} {}", count, name_of(status)), status_colour(status), colour));
  }
  return formatted("{}: {}\n", counted(points, "point"), joined(parts, ", "));
}

}  // namespace

std::string terminal_report(const RunResult& run, bool colour) {
  std::string text = opening(run);
  for (const ExperimentResult& experiment : run.experiments) {
    std::string title = experiment.name;
    if (run.conditions.method == Method::audit_only) title += " on " + arch_name(experiment.target.arch);
    if (!experiment.description.empty()) title += ": " + experiment.description;
    text += "\n" + wrapped(title) + "\n" + render_table(result_columns(experiment), colour);
    if (const std::string remarks = remarks_text(experiment, run.conditions); !remarks.empty()) text += "\n" + remarks;
  }
  return text + "\n" + summary(run, colour);
}

}  // namespace cacheprobe
