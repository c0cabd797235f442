#pragma once

#include <chrono>
#include <map>
#include <string>

#include "core/support/progress.h"
#include "experiment/streams/stream_gpu.h"
#include "run/pipeline/kernel_set.h"
#include "run/tune/search.h"

namespace cacheprobe::run {

// The point as the search sees it: one access for each stream.
[[nodiscard]] std::vector<TunableAccess> tunable_accesses(const Point& point);

// Compiles, audits and times one point under other policies.
class GpuCandidateTimer final : public CandidateTimer {
 public:
  // Throws std::runtime_error if the point's own kernel fails its audit or is too short to time.
  GpuCandidateTimer(StreamGpu& gpu, Point point, const Toolchain& toolchain, Progress progress);

  std::vector<std::vector<double>> time(const std::vector<Assignment>& candidates, std::size_t repeats) override;
  [[nodiscard]] bool out_of_time() const override;

  // As it was timed under these policies.
  [[nodiscard]] Point point_with(const Assignment& policies);

 private:
  // Null for a kernel that is not fit to run.
  [[nodiscard]] std::vector<const StreamLaunch*> launches_for(const std::vector<Assignment>& candidates);

  StreamGpu& gpu_;
  Point point_;
  const Toolchain& toolchain_;
  Progress progress_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  KernelSet kernels_;
  std::map<std::string, std::optional<StreamLaunch>> launches_;  // By the kernel's name.
  double overhead_us_ = 0;                                       // The cost of a launch, without a warm-up.
};

}  // namespace cacheprobe::run
