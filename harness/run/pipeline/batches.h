#pragma once

#include "core/support/progress.h"
#include "experiment/judge/evidence.h"
#include "experiment/kernel/kernel_gpu.h"
#include "experiment/streams/latency/probes.h"
#include "measuring/activity.h"
#include "run/pipeline/kernel_set.h"
#include "run/pipeline/tracing.h"
#include "run/pipeline/watchdog.h"
#include "run/profilers/nvprof_counters.h"

namespace cacheprobe::run {

// A point to measure, and the place for what is found out about it.
struct Task {
  const Point& point;
  const KernelSet::Entry& kernel;
  experiment::LaunchOptions options;
  Evidence& evidence;
};

// What a run measures with. Each of the pointers may be null.
struct Instruments {
  StreamGpu& gpu;
  const Toolchain& toolchain;
  measuring::CounterSource* counters = nullptr;
  experiment::LatencyProbes* probes = nullptr;
  const NvprofCounters* nvprof = nullptr;
  const measuring::ActivityMonitor* monitor = nullptr;
  TraceUses traces = {};

  // Variants are made while measuring, so a profiler that starts the program again cannot count them.
  [[nodiscard]] bool counts_here() const { return counters == &gpu.executor(); }
};

// Counters are far cheaper for many points at once, but no point is finished until its batch is. So a batch is some
// seconds of work, and its evidence is written when it ends. Stops between batches if the watchdog is interrupted.
// `save` is called between batches, with the watchdog's lock held.
void measure_in_batches(const std::vector<Task>& tasks, const Instruments& with, Watchdog& watchdog,
                        const Progress& progress, const std::function<void()>& save);

// The same for the points of users' own kernels.
void measure_own_kernels(const std::vector<Task>& tasks, experiment::KernelGpu& gpu, const Instruments& with,
                         Watchdog& watchdog, const Progress& progress, const std::function<void()>& save);

}  // namespace cacheprobe::run
