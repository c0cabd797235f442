#pragma once

#include <vector>

#include "core/result/result.h"
#include "results/report/table.h"

namespace cacheprobe::results {

// Whether its points run a user's own kernel, and not streams.
[[nodiscard]] bool has_own_kernel(const ExperimentResult& experiment);

// Whether the point's figures are what the model made of a trace of a user's own kernel.
[[nodiscard]] bool is_replayed(const PointResult& point);

// A row for each point: the axes that vary, any streams' SASS, the verdict, the metrics worth showing, and the outcome.
[[nodiscard]] std::vector<Column> result_columns(const ExperimentResult& experiment);

// A row for each kind of access in a function of the user's code.
[[nodiscard]] std::vector<Column> access_columns(const KernelAudit& audit);

// One of our metrics in words: "L2 hit rate of table", "DRAM read in phase 2".
[[nodiscard]] std::string metric_title(const std::string& name);

// An axis by as much of its name as tells it from the others: "size" for "a.size" where there is one stream.
[[nodiscard]] std::string axis_heading(const ExperimentResult& experiment, const std::string& axis);

// "a.policy=cg a.size=16 KiB"; empty if nothing is swept.
[[nodiscard]] std::string point_label(const ExperimentResult& experiment, const PointResult& point);

// The architectures of its points: "sm_75, sm_90".
[[nodiscard]] std::string archs_text(const ExperimentResult& experiment);

// A line for each metric that has a value, with its source.
[[nodiscard]] std::string metrics_text(const Metrics& metrics);

[[nodiscard]] Cell metric_cell(const std::string& name, const Metrics& metrics);
[[nodiscard]] Cell verdict_cell(Verdict verdict);
[[nodiscard]] Colour status_colour(Status status);

}  // namespace cacheprobe::results
