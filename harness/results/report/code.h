#pragma once

#include "core/result/result.h"
#include "results/report/table.h"

namespace cacheprobe::results {

// A row for each kind of access in a function of the user's code.
[[nodiscard]] std::vector<Column> access_columns(const KernelAudit& audit);

// Each function's name, its table and what is wrong with it.
[[nodiscard]] std::string code_report(const ExperimentResult& experiment, bool colour);

}  // namespace cacheprobe::results
