#pragma once

#include "external/nvprof_counters.h"
#include "judge/evidence.h"
#include "measure/activity.h"
#include "pipeline/twins.h"
#include "pipeline/watch.h"

namespace cacheprobe {

// Jobs, each with the place for what is found out about it.
struct Work {
  std::vector<Job> jobs;
  std::vector<Evidence*> evidence;
};

// What a run measures with. Each but the bench may be null.
struct Instruments {
  Bench& bench;
  CounterSource* counters = nullptr;
  Twins* twins = nullptr;
  const NvprofCounters* nvprof = nullptr;
  const ActivityMonitor* monitor = nullptr;
};

// Counters are far cheaper for many points at once, but no point is finished until its batch is. So a batch is some
// seconds of work, and its evidence is written when it ends. Stops between batches if the watch is interrupted.
// `save` is called between batches, with the watch's lock held.
void measure_in_batches(const Work& work, const Instruments& with, Watch& watch, const Progress& progress,
                        const std::function<void()>& save);

}  // namespace cacheprobe
