#pragma once

#include <set>

#include "run/profilers/relaunch.h"

namespace cacheprobe::run {

using measuring::CounterRows;
using measuring::CountRequest;

// The counters that CUPTI's range profiler would give, read through Nsight Compute.
class NsightCounters final : public measuring::CounterSource {
 public:
  // Tries it on the sample. Throws Unavailable if it is missing or may not read counters.
  NsightCounters(std::vector<std::string> own_command, int device_index, const measuring::Launchable& sample);

  std::string missing_counter(const std::string& counter) override;
  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& launched) override;

 private:
  [[nodiscard]] CounterRows read(const std::vector<Trial>& trials, const std::vector<std::string>& counters) const;

  std::vector<std::string> own_command_;
  std::string program_;
  std::set<std::string> known_;  // The GPU's counters, without endings such as ".sum".
};

}  // namespace cacheprobe::run
