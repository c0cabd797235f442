#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "experiment/streams/arguments.h"
#include "experiment/streams/point.h"

namespace cacheprobe::measuring {

// A point and its compiled kernel.
struct Job {
  const experiment::Point* point = nullptr;
  const experiment::Kernel* kernel = nullptr;
  const std::string* cubin = nullptr;
  std::vector<std::string> further = {};  // measure.counters.
  std::uint64_t turns = 1;                // Of a latency probe.
};

struct Trial {
  const Job* job = nullptr;
  experiment::Extent extent = experiment::Extent::whole;
};

struct ChecksumRun {
  std::uint32_t sum = 0;
  std::vector<std::uint64_t> buffers;
  double microseconds = 0;  // Longer than a measured launch, by the atomics.
};

struct TimeSample {
  double microseconds = 0;
  double cycles = 0;     // Of the measured passes of the last chase that ran.
  double clock_mhz = 0;  // Just before the launch; 0 if it could not be told.
};

// One launch of a latency probe.
struct ProbeRun {
  ChecksumRun checksum;
  std::vector<ptx::Timings> streams;
  double microseconds = 0;
  bool interrupted = false;  // The GPU did other work on the way, so the caches were not the probe's alone.
};

struct CountRequest {
  std::vector<Trial> trials;
  std::vector<std::string> counters;
};

// A row for each trial, a column for each counter.
using CounterRows = std::vector<std::vector<double>>;

// Where hardware counters come from. A failure is thrown as std::runtime_error.
class CounterSource {
 public:
  using Launched = std::function<void(const Trial&)>;

  CounterSource() = default;
  virtual ~CounterSource() = default;
  CounterSource(const CounterSource&) = delete;
  CounterSource& operator=(const CounterSource&) = delete;

  // Why a counter cannot be read; empty if it can.
  [[nodiscard]] virtual std::string missing_counter(const std::string& counter) = 0;
  // The counts of each request, none of which is empty. Their launches may alternate.
  [[nodiscard]] virtual std::vector<CounterRows> count(const std::vector<CountRequest>& requests,
                                                       const Launched& launched) = 0;
};

// All that measuring needs of a GPU. Each launch starts from the point's cache state.
class Executor : public CounterSource {
 public:
  [[nodiscard]] virtual ChecksumRun checksum(const Job& job) = 0;
  [[nodiscard]] virtual TimeSample time(const Trial& trial) = 0;

  // With `primed`, the whole GPU first reads the streams into L2.
  [[nodiscard]] virtual ProbeRun run_probe(const Job& probe, bool primed) = 0;

  // How many of the job's blocks an SM runs at once, by the driver.
  [[nodiscard]] virtual std::uint64_t resident_blocks(const Job& job) = 0;

  // Whether another process is taking turns on the GPU just now.
  [[nodiscard]] virtual bool is_shared() { return false; }
  // After a kernel's fault every call fails, until the process ends.
  [[nodiscard]] virtual bool is_lost() { return false; }
};

// Runs the probe until it gets through undisturbed. Throws Unavailable if it keeps being interrupted.
[[nodiscard]] ProbeRun undisturbed_probe(Executor& executor, const Job& probe, bool primed);

}  // namespace cacheprobe::measuring
