// What a self-test prints.
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "results/report/columns.h"
#include "results/report/terminal.h"

namespace cacheprobe::results {
namespace {

std::vector<Column> known_answer_columns(const RunResult& run) {
  std::vector<Column> columns{{"known answer"}, {"question", {}, false, 1}, {"passed", {}, true}, {"status"}};
  for (const ExperimentResult& experiment : run.experiments) {
    const auto passed = std::ranges::count(experiment.points, Status::pass, &PointResult::status);
    const Status worst = std::ranges::max(transformed(experiment.points, &PointResult::status));
    const bool by_timing = worst == Status::pass && run.conditions.method != Method::counters;
    add_row(columns, {experiment.name, experiment.description, formatted("{}/{}", passed, experiment.points.size())});
    columns.back().cells.push_back(by_timing ? Cell{"by timing alone", Colour::yellow}
                                             : Cell{name_of(worst), status_colour(worst)});
  }
  return columns;
}

// Each reason once, with the first point that has it. Failures come first.
std::string reasons_text(const RunResult& run, const Screen& screen) {
  struct Reason {
    std::string text;
    std::string point;
    Status status;
    std::size_t others = 0;
  };
  std::vector<Reason> reasons;
  for (const ExperimentResult& experiment : run.experiments) {
    for (const PointResult& point : experiment.points) {
      if (point.status == Status::pass) continue;
      const std::string text = joined(point.reasons, "; ");
      if (const auto known = std::ranges::find(reasons, text, &Reason::text); known != reasons.end()) {
        ++known->others;
      } else {
        reasons.push_back({text, formatted("{} #{}", experiment.name, experiment.number_of(point)), point.status});
      }
    }
  }
  std::ranges::stable_sort(reasons, std::greater(), &Reason::status);
  std::string text;
  for (const Reason& reason : reasons) {
    const std::string others = reason.others > 0 ? formatted(" and {} more", reason.others) : "";
    text += screen.wrapped(formatted("  {}, {}{}: {}", name_of(reason.status), reason.point, others, reason.text), 4);
  }
  return text.empty() ? text : text + "\n";
}

std::string verdict_sentence(const RunResult& run) {
  const std::size_t all = run.count_points([](const PointResult& /*point*/) { return true; });
  const std::size_t passed = run.count_points([](const PointResult& point) { return point.status == Status::pass; });
  const std::size_t failed = run.count_points([](const PointResult& point) { return point.status >= Status::fail; });
  const SelfTestVerdict verdict = self_test_verdict(run);
  if (verdict == SelfTestVerdict::pass)
    return formatted("PASS: all {} points gave their known answers, by the SASS and the counters.", all);
  if (verdict == SelfTestVerdict::fail)
    return formatted("FAIL: {} of {} points did not give their known answers. Do not trust such figures from this GPU.",
                     failed, all);
  std::vector<std::string> gaps;
  if (run.conditions.method != Method::counters)
    gaps.emplace_back("no count was checked against the hardware's counters");
  if (passed < all) gaps.push_back(formatted("{} of {} points lack a check", all - passed, all));
  return formatted("INCOMPLETE: nothing failed, but {}.", joined(gaps, ", and "));
}

}  // namespace

std::string self_test_text(const RunResult& run, const Screen& screen) {
  return render_table(known_answer_columns(run), screen) + "\n" + reasons_text(run, screen) +
         screen.wrapped(verdict_sentence(run));
}

}  // namespace cacheprobe::results
