#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/profiler.h"
#include "measure/bench.h"
#include "measure/buffers.h"
#include "measure/context_settings.h"
#include "measure/l2_state.h"
#include "measure/queue_hold.h"

namespace cacheprobe {

class GpuBench final : public Bench {
 public:
  // The context must be current. `profiler` may be null, and then count() must not be called.
  GpuBench(const Gpu& gpu, const std::string& support_cubin, Profiler* profiler);

  ChecksumRun checksum(const Job& job) override;
  TimeSample time(const Trial& trial) override;
  TwinRun run_twin(const Job& twin, bool primed) override;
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
  void launch(Extent extent, std::uint64_t timings_address = 0, bool sums = false);

  Gpu gpu_;
  Profiler* profiler_;
  Module support_;
  CUfunction prime_;
  L2State l2_;
  Buffers buffers_;
  DeviceMemory results_;
  QueueHold queue_;
  Event start_;
  Event stop_;
  Event restoring_;
  Event restored_;
  std::map<CacheState, double> usual_restoring_us_;
  std::map<const std::string*, Module> modules_;

  Job job_;  // The one that the buffers are ready for.
  CUfunction function_ = nullptr;
  Grid grid_;
  std::vector<StreamPlace> places_;
  std::vector<std::uint64_t> addresses_;  // Of the buffers.
  std::optional<ContextSettings> settings_;
};

}  // namespace cacheprobe
