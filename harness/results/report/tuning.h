#pragma once

#include <string>

#include "core/result/result.h"

namespace cacheprobe::results {

// How the search went, with a table of the finalists. Both of these need an experiment that has a tuning.
[[nodiscard]] std::string search_text(const ExperimentResult& experiment, bool colour);

// What won and why, with the code to paste. Throws InputError for a stored result whose parameters make no access.
[[nodiscard]] std::string advice_text(const ExperimentResult& experiment);

}  // namespace cacheprobe::results
