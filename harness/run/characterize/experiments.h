#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "measuring/executor.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

// Runs one small config at a time, for a caller that picks each from the last one's result. It reads no counters.
// Each takes the bodies of the config's [launch] and [[stream]], and throws std::runtime_error unless the kernel's
// checksum and its audit hold.
class Experiments {
 public:
  Experiments(measuring::Executor& executor, Target target, const Toolchain& toolchain)
      : executor_(executor), target_(std::move(target)), toolchain_(toolchain) {}

  // `carveout` is the percentage of an SM's memory to give to shared memory.
  [[nodiscard]] double timed(const char* metric, const std::string& launch, const std::string& stream,
                             std::uint64_t carveout = 0);
  [[nodiscard]] ptx::Timings probe_timings(const std::string& launch, const std::string& stream, bool primed = false);

 private:
  [[nodiscard]] measuring::Job prepare(const std::string& launch, const std::string& stream, std::uint64_t carveout,
                                       bool probe);

  measuring::Executor& executor_;
  Target target_;
  const Toolchain& toolchain_;
  std::deque<experiment::Point>
      points_;  // The executor knows points and kernels by their addresses, so none is let go.
  std::map<std::string, std::pair<const experiment::Point*, std::unique_ptr<KernelSet>>> kernels_;
};

}  // namespace cacheprobe::run
