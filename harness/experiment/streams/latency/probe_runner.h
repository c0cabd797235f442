#pragma once

#include "experiment/streams/stream_gpu.h"

namespace cacheprobe::experiment {

// One launch of a latency probe.
struct ProbeRun {
  ChecksumRun checksum = {};
  std::vector<ptx::Timings> streams = {};
  bool interrupted = false;  // The GPU did other work on the way, so the caches were not the probe's alone.
};

// Launches until a run is not interrupted. Throws Unavailable if several in a row are.
[[nodiscard]] ProbeRun first_undisturbed(const std::function<ProbeRun()>& launch);

// Launches latency probes from their cache states, and notices if another process takes the GPU meanwhile.
class ProbeRunner {
 public:
  explicit ProbeRunner(StreamGpu& gpu) : gpu_(gpu), prime_(gpu.executor().support().function("prime_l2")) {}

  // The first undisturbed run. With `primed`, the whole GPU first reads the streams into L2.
  [[nodiscard]] ProbeRun run(const StreamLaunch& probe, bool primed);

 private:
  [[nodiscard]] ProbeRun launch_once(const StreamLaunch& probe, bool primed);
  void hold_and_restore(double hold_us, CacheState state) const;
  [[nodiscard]] double usual_restoring_us(CacheState state);

  StreamGpu& gpu_;
  CUfunction prime_;
  cuda::Event restoring_;
  cuda::Event restored_;
  std::map<CacheState, double> usual_restoring_us_;
};

}  // namespace cacheprobe::experiment
