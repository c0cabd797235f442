#pragma once

#include "run/pipeline/run.h"
#include "run/profilers/nsight.h"
#include "run/profilers/nvprof_counters.h"

namespace cacheprobe::run {

// Where a run's hit rates come from: what was asked for, or else the best that works here.
class CounterChoice {
 public:
  // `no_cupti` is why the range profiler cannot be used, and `sample` a launch that can run, if there is one. Throws
  // Unavailable if what was asked for by name does not work.
  CounterChoice(const RunOptions& options, const std::string& no_cupti, const std::optional<StreamLaunch>& sample);

  // Sets the method, the profiler and the cause.
  void describe(Conditions& conditions) const;

  // Each is null unless it was chosen.
  [[nodiscard]] measuring::CounterSource* counters(measuring::Executor& executor);
  [[nodiscard]] const NvprofCounters* nvprof() const { return nvprof_ ? &*nvprof_ : nullptr; }

 private:
  std::optional<NsightCounters> nsight_;
  std::optional<NvprofCounters> nvprof_;
  Method method_ = Method::latency;
  std::string cause_;
};

}  // namespace cacheprobe::run
