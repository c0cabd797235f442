#pragma once

#include <stdexcept>

#include "core/result/readings.h"
#include "core/support/progress.h"
#include "measuring/executor.h"

namespace cacheprobe::measuring {

struct LaunchResult {
  Metrics metrics;
  std::string error;
  bool shared = false;  // Another process was using the GPU.
};

// Takes the step unless the launch has failed already, and records a failure in place of throwing it.
template <class Step>
void recording_error(LaunchResult& result, const Step& step) {
  try {
    if (result.error.empty()) step();
  } catch (const std::runtime_error& error) {
    result.error = error.what();
  }
}

// The metrics of a launch and its phases, from what read_counters() gave for it. Throws std::runtime_error.
[[nodiscard]] Metrics counted_metrics(CounterSource& source, const Launchable& work,
                                      const std::vector<Readings>& readings);

// Adds to the result of each launch that has not failed yet. One that fails gets an error, and the others go on.
// `counters` may be null.
void count_and_time(Executor& executor, CounterSource* counters, const std::vector<const Launchable*>& launches,
                    std::vector<LaunchResult>& results, const Progress& progress);

}  // namespace cacheprobe::measuring
