#include "cacheprobe/sass.h"

#include "inspect/inspect.h"
#include "report/code.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace cacheprobe {

Sass read_sass(const std::string& kernel, const std::string& file) try {
  const auto run = std::make_shared<const RunResult>(
      inspect_code({.files = {file.empty() ? own_program().string() : file}, .kernels = {kernel}}));
  for (const ExperimentResult& experiment : run->experiments) {
    for (const PointResult& point : experiment.points) {
      if (point.status != Status::error) continue;
      if (point.audit.unseen.empty()) throw Unavailable(point.audit.reason);
      throw InputError({literal_text(point.params.front().second)}, point.audit.reason);
    }
  }
  const auto count = [run](const std::string& description) {
    const AccessQuery query(description);
    std::vector<AccessCount> counts;
    for (const ExperimentResult& experiment : run->experiments) {
      for (const PointResult& point : experiment.points) {
        const Matches found = query.matches_in(point.audit);
        counts.push_back({formatted("{} on {}", literal_text(point.params.front().second), experiment.target.name),
                          found.count, found.doubt});
      }
    }
    return counts;
  };
  std::string text;
  for (const ExperimentResult& experiment : run->experiments)
    text += formatted("\n{} on {}\n{}", experiment.name, experiment.target.name, code_report(experiment, false));
  return {"", count, text};
} catch (const Unavailable& error) {
  const std::string reason = error.what();
  return {reason, [reason](const std::string&) -> std::vector<AccessCount> { throw std::runtime_error(reason); },
          "nothing, as " + reason};
}

}  // namespace cacheprobe
