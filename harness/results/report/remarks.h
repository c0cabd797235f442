#pragma once

#include <string>

#include "core/result/result.h"

namespace cacheprobe::results {

struct RemarkLine {
  std::string label;  // "fail", "note".
  std::string text;
  std::size_t example = 0;  // A row that it is about, from 1.
};

// The lines under a table: why points did not pass, the findings, and why metrics are absent. Each is said once, with
// the rows that it concerns.
[[nodiscard]] std::vector<RemarkLine> remarks_on(const ExperimentResult& experiment);
[[nodiscard]] std::string remarks_text(const ExperimentResult& experiment);

}  // namespace cacheprobe::results
