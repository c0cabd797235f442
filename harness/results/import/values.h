#pragma once

#include <vector>

#include "results/import/tables.h"

namespace cacheprobe::results {

// Turns printed figures into numbers. Throws InputError for one that is damaged or can be read in two ways.
[[nodiscard]] std::vector<ProfiledKernel> read_values(const Transcript& transcript, ProfilerTool tool);

}  // namespace cacheprobe::results
