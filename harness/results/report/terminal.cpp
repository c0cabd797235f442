#include "results/report/terminal.h"

#include <map>

#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/answer.h"
#include "results/report/by_access.h"
#include "results/report/columns.h"
#include "results/report/program_kernels.h"
#include "results/report/remarks.h"

namespace cacheprobe::results {
namespace {

// The parts that are not empty, with an empty line before each.
std::string paragraphs(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text += (part.starts_with('\n') ? "" : "\n") + part;
  }
  return text;
}

// The answer comes first: a tuning's winner, the misses of a single kernel, or how the points of a sweep differ.
std::string experiment_text(const ExperimentResult& experiment, bool is_tuning, const Screen& screen) {
  const bool is_own = has_own_kernel(experiment);
  const bool is_single = experiment.points.size() == 1;
  const PlacedRemarks remarks = placed_remarks(experiment, screen);
  MissingColumns missing;
  const std::string table = render_table(result_columns(experiment), screen, missing);
  const std::string below = remarks.below + missing.note(screen);
  const std::string kernels = is_own ? kernels_text(experiment, screen) : "";
  // A winner's advice has the figures by access already.
  const std::string by_access = is_own && (is_single || !is_tuning) ? by_access_text(experiment, screen) : "";
  if (is_tuning) {
    return paragraphs({kernels, advice_text(experiment, screen), search_text(experiment, screen), remarks.above, table,
                       below, by_access});
  }
  if (is_own && is_single) return paragraphs({kernels, remarks.above, by_access, table, below});
  std::string answer;
  for (const std::string& sentence : answer_sentences(experiment)) answer += screen.wrapped(sentence, 4);
  return paragraphs({kernels, answer + remarks.above, table, below, by_access});
}

}  // namespace

std::string summary_text(const RunResult& run, const Screen& screen) {
  std::map<Status, std::size_t> counts;
  std::size_t points = 0;
  for (const ExperimentResult& experiment : run.experiments) {
    points += experiment.points.size();
    for (const PointResult& point : experiment.points) ++counts[point.status];
  }
  const auto line = [&](bool colour) {
    const std::vector<std::string> parts = transformed(counts, [&](const auto& count) {
      return coloured(formatted("{} {}", count.second, name_of(count.first)), status_colour(count.first), colour);
    });
    return formatted("{}: {}", counted(points, run.kind == ResultKind::code ? "function" : "point"),
                     joined(parts, ", "));
  };
  const std::size_t unchecked = run.count_points(&PointResult::lacks_a_check);
  if (unchecked == 0) return line(screen.colour) + "\n";
  const std::string caveat = formatted("for {} a check could not be made\n", unchecked);
  const bool fits = line(false).size() + 1 + caveat.size() <= screen.width;
  return line(screen.colour) + (fits ? "; " : ";\n") + caveat;
}

std::string title_text(const RunResult& run, const ExperimentResult& experiment, const Screen& screen) {
  std::string title = experiment.name;
  if (run.conditions.method == Method::audit_only) title += " on " + archs_text(experiment);
  if (!experiment.description.empty()) title += ": " + experiment.description;
  return screen.wrapped(title);
}

std::string terminal_report(const RunResult& run, const Screen& screen) {
  std::string text = opening_text(run, screen);
  if (run.kind == ResultKind::code) return text + code_summary(run, screen);
  if (run.self_test && !screen.verbose) return text + "\n" + self_test_text(run, screen);
  for (const ExperimentResult& experiment : run.experiments) {
    text += "\n" + title_text(run, experiment, screen) +
            experiment_text(experiment, run.kind == ResultKind::tuning, screen);
  }
  if (!run.program.empty()) text += "\nGPU time in the program:\n" + program_kernels_text(run.program, screen);
  return text + "\n" + (run.self_test ? self_test_text(run, screen) : summary_text(run, screen));
}

}  // namespace cacheprobe::results
