#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>

#include "measure/bench.h"
#include "measure/metrics.h"
#include "pipeline/kernel_set.h"
#include "tune/search.h"

namespace cacheprobe {

// Compiles, audits and times one point under other policies. The bench knows points and kernels by their addresses, so
// this must outlive every use of it.
class GpuTrack final : public Track {
 public:
  // Throws std::runtime_error if the point's own kernel fails its audit or is too short to time.
  GpuTrack(Bench& bench, Point point, const Toolchain& toolchain, Progress progress);

  std::vector<std::vector<double>> race(const std::vector<Assignment>& entrants, std::size_t laps) override;
  [[nodiscard]] bool out_of_time() const override;

  // As it was timed under these policies.
  [[nodiscard]] Point point_with(const Assignment& policies);

 private:
  // Null for a kernel that is not fit to run.
  [[nodiscard]] std::vector<const Job*> jobs_for(const std::vector<Assignment>& entrants);

  Bench& bench_;
  Point point_;
  const Toolchain& toolchain_;
  Progress progress_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<Point> points_;
  std::deque<KernelSet> kernels_;
  std::map<std::string, std::optional<Job>> jobs_;  // By the kernel's name.
  double overhead_us_ = 0;                          // The cost of a launch, without a warm-up.
};

}  // namespace cacheprobe
