#pragma once

#include <string>
#include <vector>

#include "measure/bench.h"
#include "measure/readings.h"

namespace cacheprobe {

// The counters that are read first, of those that the chip has.
[[nodiscard]] std::vector<std::string> hit_counters(const std::function<bool(const std::string&)>& exists);

// Reads the counters of all the jobs, many jobs to a batch.
[[nodiscard]] std::vector<Readings> read_counters(Bench& bench, const std::vector<const Job*>& jobs,
                                                  const Progress& progress);

}  // namespace cacheprobe
