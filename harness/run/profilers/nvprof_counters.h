#pragma once

#include "measuring/measure.h"
#include "results/import/profile.h"
#include "run/profilers/relaunch.h"

namespace cacheprobe::run {

using results::ProfiledKernel;

// What nvprof can count. That is never all that a point needs, so it adds to the hit rates by latency.
class NvprofCounters {
 public:
  // Tries it on the sample. Throws Unavailable if it is missing or may not read counters.
  NvprofCounters(std::vector<std::string> own_command, const measuring::Launchable& sample);

  // Adds to each launch's result nvprof's figures under their own names, and our metrics where one means the same. A
  // launch with passes or traffic that nvprof would count and we do not gets none. If nvprof fails, they all do.
  void add_counts(const std::vector<StreamLaunch>& launches, std::vector<measuring::LaunchResult>& results) const;

 private:
  [[nodiscard]] std::map<std::string, ProfiledKernel> by_kernel(const std::vector<Trial>& trials,
                                                                const std::vector<std::string>& metrics) const;
  void read_distinct(const std::map<const StreamLaunch*, Metrics*>& launches) const;

  std::vector<std::string> own_command_;
  std::string program_;
  std::vector<std::vector<std::string>> passes_;  // The metrics, in groups that one process can collect.
  bool replays_process_ = false;
};

}  // namespace cacheprobe::run
