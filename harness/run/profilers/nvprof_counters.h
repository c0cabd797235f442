#pragma once

#include "core/result/metrics.h"
#include "results/import/profile.h"
#include "run/profilers/relaunch.h"

namespace cacheprobe::run {

// What nvprof can count. That is never all that a point needs, so it adds to the hit rates by latency.
class NvprofCounters {
 public:
  // Tries it on the job. Throws Unavailable if it is missing or may not read counters.
  NvprofCounters(const Relauncher& relauncher, const measuring::Job& sample);

  // For each job: nvprof's figures under their own names, and our metrics where one means the same. There are none
  // for a job with passes or traffic that nvprof would count and we do not. Throws Unavailable.
  [[nodiscard]] std::vector<Metrics> read(const std::vector<const measuring::Job*>& jobs) const;

 private:
  [[nodiscard]] std::map<std::string, results::ProfiledKernel> by_kernel(const std::vector<measuring::Trial>& trials,
                                                                         const std::vector<std::string>& metrics) const;
  void read_distinct(const std::map<const measuring::Job*, Metrics*>& jobs) const;

  const Relauncher& relauncher_;
  std::string program_;
  std::vector<std::vector<std::string>> passes_;  // The metrics, in groups that one process can collect.
  bool replays_process_ = false;
};

}  // namespace cacheprobe::run
