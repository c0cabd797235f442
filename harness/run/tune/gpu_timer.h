#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>

#include "core/result/metrics.h"
#include "core/support/progress.h"
#include "measuring/executor.h"
#include "run/pipeline/kernel_set.h"
#include "run/tune/search.h"

namespace cacheprobe::run {

// Compiles, audits and times one point under other policies. The executor knows points and kernels by their addresses,
// so this must outlive every use of it.
class GpuCandidateTimer final : public CandidateTimer {
 public:
  // Throws std::runtime_error if the point's own kernel fails its audit or is too short to time.
  GpuCandidateTimer(measuring::Executor& executor, experiment::Point point, const Toolchain& toolchain,
                    Progress progress);

  std::vector<std::vector<double>> time(const std::vector<Assignment>& candidates, std::size_t repeats) override;
  [[nodiscard]] bool out_of_time() const override;

  // As it was timed under these policies.
  [[nodiscard]] experiment::Point point_with(const Assignment& policies);

 private:
  // Null for a kernel that is not fit to run.
  [[nodiscard]] std::vector<const measuring::Job*> jobs_for(const std::vector<Assignment>& candidates);

  measuring::Executor& executor_;
  experiment::Point point_;
  const Toolchain& toolchain_;
  Progress progress_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<experiment::Point> points_;
  std::deque<KernelSet> kernels_;
  std::map<std::string, std::optional<measuring::Job>> jobs_;  // By the kernel's name.
  double overhead_us_ = 0;                                     // The cost of a launch, without a warm-up.
};

}  // namespace cacheprobe::run
