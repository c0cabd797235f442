#pragma once

#include <vector>

#include "judge/result.h"
#include "report/table.h"

namespace cacheprobe {

// A row for each point: the axes that vary, the SASS and its verdict, the metrics worth showing, and the outcome.
[[nodiscard]] std::vector<Column> result_columns(const ExperimentResult& experiment);

[[nodiscard]] Colour status_colour(Status status);

}  // namespace cacheprobe
