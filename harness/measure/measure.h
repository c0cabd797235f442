#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/bench.h"
#include "measure/metrics.h"

namespace cacheprobe {

struct Measurement {
  Metrics metrics;
  std::optional<ChecksumRun> checksum;  // Where the kernel has a sum to give.
  std::string error;
};

// Checksums, counts and times each job. A job that fails gets an error, and the others go on.
[[nodiscard]] std::vector<Measurement> measure_jobs(Bench& bench, const std::vector<Job>& jobs, bool with_counters,
                                                    const Progress& progress);

}  // namespace cacheprobe
