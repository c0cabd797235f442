#pragma once

#include "cuda/gpu.h"
#include "cuda/profiler.h"
#include "measuring/executor.h"
#include "measuring/l2_state.h"
#include "measuring/launch_watch.h"
#include "measuring/queue_hold.h"
#include "measuring/sharing_watch.h"

namespace cacheprobe::measuring {

// Times and counts launches in the current context.
class GpuExecutor final : public Executor {
 public:
  // `profiler` may be null, and then no counter may be asked for.
  GpuExecutor(const cuda::Gpu& gpu, const std::string& support_cubin, cuda::Profiler* profiler);
  GpuExecutor(const GpuExecutor&) = delete;
  GpuExecutor& operator=(const GpuExecutor&) = delete;

  TimeSample time(const Trial& trial) override;
  std::string missing_counter(const std::string& counter) override { return profiler_->missing(counter); }
  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& launched) override;

  // The sectors that each instruction of the work's kernel asks for.
  [[nodiscard]] cuda::InstructionCounts count_sectors(const Launchable& work);

  // For a profiler that runs this process: it sees this launch, and none of those that prepare it.
  void launch_for_profiler(const Trial& trial);

  // Says whether another process is using the GPU now.
  bool watch_for_sharing();
  // Whether one did then, does now, or did between any two trials since.
  [[nodiscard]] bool was_shared();

  // These are for launches that are neither timed nor counted, such as a checksum's.
  [[nodiscard]] const cuda::Gpu& gpu() const { return gpu_; }
  [[nodiscard]] const cuda::Module& support() const { return support_; }
  [[nodiscard]] const L2State& l2() const { return l2_; }
  [[nodiscard]] const QueueHold& queue() const { return queue_; }
  [[nodiscard]] LaunchWatch& watch() { return watch_; }

 private:
  void restore_cache(const Trial& trial) const;
  void launch(const Trial& trial, std::uint64_t cycles_address = 0) const;

  cuda::Gpu gpu_;
  cuda::Profiler* profiler_;
  cuda::Module support_;
  L2State l2_;
  cuda::DeviceMemory clocks_;
  QueueHold queue_;
  SharingWatch sharing_{queue_};
  cuda::Event start_;
  cuda::Event stop_;
  LaunchWatch watch_;
};

}  // namespace cacheprobe::measuring
