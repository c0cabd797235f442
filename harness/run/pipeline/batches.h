#pragma once

#include "core/support/progress.h"
#include "experiment/judge/evidence.h"
#include "measuring/activity.h"
#include "run/pipeline/latency_probes.h"
#include "run/pipeline/watchdog.h"
#include "run/profilers/nvprof_counters.h"

namespace cacheprobe::run {

// Jobs, each with the place for what is found out about it.
struct Work {
  std::vector<measuring::Job> jobs;
  std::vector<experiment::Evidence*> evidence;
};

// What a run measures with. Each but the executor may be null.
struct Instruments {
  measuring::Executor& executor;
  measuring::CounterSource* counters = nullptr;
  LatencyProbes* probes = nullptr;
  const NvprofCounters* nvprof = nullptr;
  const measuring::ActivityMonitor* monitor = nullptr;
};

// Counters are far cheaper for many points at once, but no point is finished until its batch is. So a batch is some
// seconds of work, and its evidence is written when it ends. Stops between batches if the watchdog is interrupted.
// `save` is called between batches, with the watchdog's lock held.
void measure_in_batches(const Work& work, const Instruments& with, Watchdog& watchdog, const Progress& progress,
                        const std::function<void()>& save);

}  // namespace cacheprobe::run
