#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/result/metrics.h"
#include "core/support/progress.h"
#include "measuring/executor.h"

namespace cacheprobe::measuring {

struct JobResult {
  Metrics metrics;
  std::optional<ChecksumRun> checksum;  // Where the kernel has a sum to give.
  std::string error;
  double launch_us = 0;  // Roughly.
  bool shared = false;   // Another process was using the GPU.
};

// Does the work unless the job has failed already, and makes a failure the job's own.
template <class Work>
void recording_error(JobResult& result, const Work& work) {
  try {
    if (result.error.empty()) work();
  } catch (const std::runtime_error& error) {
    result.error = error.what();
  }
}

// Takes the checksum. This also loads the kernel, and finds a job that cannot run before it can spoil a batch.
[[nodiscard]] JobResult first_launch(Executor& executor, const Job& job);

// Adds to the results of the jobs' first launches. A job that fails gets an error, and the others go on.
void count_and_time(Executor& executor, CounterSource* counters, const std::vector<Job>& jobs,
                    std::vector<JobResult>& measurements, const Progress& progress);

}  // namespace cacheprobe::measuring
