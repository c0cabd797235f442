#pragma once

#include <string>

#include "results/import/import.h"

namespace cacheprobe::results {

// For a person: a table for each kernel, with a row for each figure, since a profile can have hundreds.
[[nodiscard]] std::string import_report(const ImportResult& result, bool colour);

}  // namespace cacheprobe::results
