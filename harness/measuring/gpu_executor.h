#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/profiler.h"
#include "experiment/streams/buffers.h"
#include "measuring/context_settings.h"
#include "measuring/executor.h"
#include "measuring/l2_state.h"
#include "measuring/queue_hold.h"

namespace cacheprobe::measuring {

class GpuExecutor final : public Executor {
 public:
  // The context must be current. `profiler` may be null, and then count() must not be called.
  GpuExecutor(const cuda::Gpu& gpu, const std::string& support_cubin, cuda::Profiler* profiler);

  ChecksumRun checksum(const Job& job) override;
  TimeSample time(const Trial& trial) override;
  ProbeRun run_probe(const Job& probe, bool primed) override;
  std::uint64_t resident_blocks(const Job& job) override;
  std::string missing_counter(const std::string& counter) override;
  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& launched) override;
  bool is_shared() override;
  bool is_lost() override;

  // For a profiler that runs this process: it sees this launch, and none of those that prepare it.
  void launch_for_profiler(const Trial& trial);

 private:
  [[nodiscard]] CUfunction function_of(const Job& job, std::uint64_t carveout);
  void select(const Job& job);
  void restore_cache();
  [[nodiscard]] double usual_restoring_us(CacheState state);
  void launch(experiment::Extent extent, std::uint64_t timings_address = 0, bool sums = false);

  cuda::Gpu gpu_;
  cuda::Profiler* profiler_;
  cuda::Module support_;
  CUfunction prime_;
  L2State l2_;
  experiment::Buffers buffers_;
  cuda::DeviceMemory results_;
  QueueHold queue_;
  cuda::Event start_;
  cuda::Event stop_;
  cuda::Event restoring_;
  cuda::Event restored_;
  std::map<CacheState, double> usual_restoring_us_;
  std::map<const std::string*, cuda::Module> modules_;

  Job job_;  // The one that the buffers are ready for.
  CUfunction function_ = nullptr;
  cuda::Grid grid_;
  std::vector<experiment::StreamPlace> places_;
  std::vector<std::uint64_t> addresses_;  // Of the buffers.
  std::optional<ContextSettings> settings_;
};

}  // namespace cacheprobe::measuring
