#include "measuring/executor.h"

#include "core/support/error.h"

namespace cacheprobe::measuring {

ProbeRun undisturbed_probe(Executor& executor, const Job& probe, bool primed) {
  constexpr int most_tries = 6;
  constexpr double budget_us = 2e6;
  double spent_us = 0;
  for (int i = 0; i < most_tries && spent_us < budget_us; ++i) {
    ProbeRun run = executor.run_probe(probe, primed);
    if (!run.interrupted) return run;
    spent_us += run.microseconds;
  }
  throw Unavailable("another process kept taking the GPU, and its caches, while the loads were being timed");
}

}  // namespace cacheprobe::measuring
