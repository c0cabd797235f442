#pragma once

#include <set>

#include "run/profilers/relaunch.h"

namespace cacheprobe::run {

// The counters that CUPTI's range profiler would give, read through Nsight Compute.
class NsightCounters final : public measuring::CounterSource {
 public:
  // Tries it on the sample. Throws Unavailable if it is missing or may not read counters.
  NsightCounters(std::vector<std::string> own_command, int device_index, const measuring::Launchable& sample);

  std::string missing_counter(const std::string& counter) override;
  std::vector<measuring::CounterRows> count(const std::vector<measuring::CountRequest>& requests,
                                            const Launched& launched) override;

 private:
  [[nodiscard]] measuring::CounterRows read(const std::vector<Trial>& trials,
                                            const std::vector<std::string>& counters) const;

  std::vector<std::string> own_command_;
  std::string program_;
  std::set<std::string> known_;  // The GPU's counters, without endings such as ".sum".
};

}  // namespace cacheprobe::run
