#pragma once

#include "code/audit/inspect.h"
#include "cuda/tool.h"
#include "helpers.h"

namespace cacheprobe::test {

inline const PointResult& kernel_in(const ExperimentResult& experiment, const std::string& name) {
  for (const PointResult& point : experiment.points) {
    if (literal_text(point.params.at(0).second).starts_with(name + "(")) return point;
  }
  throw std::runtime_error("no kernel " + name);
}

inline int count_in(const PointResult& point, const std::string& words) {
  return AccessQuery(words).matches_in(point.audit).count;
}

// For tests that build their own inputs.
class InspectBinary : public testing::Test, protected Scratch {
 protected:
  static void make(const std::vector<std::string>& command) {
    const ProcessResult result = run_process(command);
    ASSERT_EQ(result.exit_code, 0) << result.errors;
  }
  std::string nvcc = ToolkitProgram::nvcc().path();
};

}  // namespace cacheprobe::test
