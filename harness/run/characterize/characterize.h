#pragma once

#include <cstdint>

#include "core/support/progress.h"
#include "experiment/streams/latency/probe_runner.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

// Runs one small config at a time, for a caller that picks each from the last one's result. It reads no counters.
// Each takes the bodies of the config's [launch] and [[stream]], and throws std::runtime_error unless the kernel's
// checksum and its audit hold.
class Experiments {
 public:
  Experiments(StreamGpu& gpu, Target target, const Toolchain& toolchain)
      : gpu_(gpu), probe_runner_(gpu), target_(std::move(target)), toolchain_(toolchain) {}

  // `carveout` is the percentage of an SM's memory to give to shared memory.
  [[nodiscard]] double timed(const char* metric, const std::string& launch, const std::string& stream,
                             std::uint64_t carveout = 0);
  [[nodiscard]] ptx::Timings probe_timings(const std::string& launch, const std::string& stream, bool primed = false);

 private:
  [[nodiscard]] StreamLaunch prepare(const std::string& launch, const std::string& stream, std::uint64_t carveout,
                                     KernelSet& kernels);

  StreamGpu& gpu_;
  experiment::ProbeRunner probe_runner_;
  Target target_;
  const Toolchain& toolchain_;
  KernelSet kernels_;
  KernelSet probes_{{}, true};
};

struct Characterization {
  Target target;
  std::uint64_t near_l2_bytes = 0;  // The most that one SM reads back at the speed of a small buffer.
  std::uint64_t any_l2_bytes = 0;   // The most of which one SM finds a quarter in L2, near or far.
};

// Measures a GPU by timing alone, starting from what its driver says. Throws std::runtime_error where the timing
// shows no clear answer.
[[nodiscard]] Characterization characterize(Experiments& experiments, const Target& queried, const Progress& progress);

}  // namespace cacheprobe::run
