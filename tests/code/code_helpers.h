#pragma once

#include "code/audit/inspect.h"
#include "code/sass/listing.h"
#include "core/support/text.h"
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

// A kernel of these instructions and labels, whose arguments start at 0x210.
inline SassFunction listed_kernel(const std::vector<std::string>& lines) {
  std::string listing =
      ".section .nv.info.k,\"\"\n//----- nvinfo : EIATTR_PARAM_CBANK\n/*0*/ .short (.L_1 - .L_0)\n/*0*/ .short 0x0210\n"
      "/*0*/ .short 0x0010\n.section .text.k,\"ax\"\n.other k,@\"STO_CUDA_ENTRY STV_DEFAULT\"\n";
  for (const std::string& line : lines) listing += line.ends_with(':') ? line + "\n" : formatted("/*0*/ {} ;\n", line);
  return parse_listing(listing).at("k");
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
