#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "measure/bench.h"
#include "measure/metrics.h"

namespace cacheprobe {

// Times jobs, and takes off the cost of the launch and of any warm-up passes.
class Timer {
 public:
  explicit Timer(Bench& bench) : bench_(bench) {}

  // time_us, bandwidth_gbs and, for a chase, latency_cycles.
  [[nodiscard]] Metrics measure(const Job& job);

 private:
  [[nodiscard]] std::vector<TimeSample> sample(const Trial& trial);

  Bench& bench_;
  std::map<std::tuple<const Kernel*, std::uint64_t, CacheState>, std::vector<TimeSample>> idle_;
};

}  // namespace cacheprobe
