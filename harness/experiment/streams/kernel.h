#pragma once

#include <string>
#include <vector>

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

// The code for a point. Sizes, strides and counts are arguments, so many points share one kernel.
struct Kernel {
  std::string name = {};        // It has a digest of the definition, so equal kernels have equal names.
  std::string definition = {};  // CUDA source, to go in a program.
  std::vector<Access> accesses = {};
  std::vector<int> steps = {};  // For each stream, the steps in a round.
  std::size_t phases = 1;
  bool loops = true;       // False for a single round.
  bool timed = false;      // It is a latency probe.
  bool l1_opt_in = false;  // Its module is to be assembled so that plain loads use L1.
  bool paced = false;      // Some phase is_paced().
  bool extended = false;   // Some stream is_extended().
};

// With `timed` it is the latency probe, which records each load's latency.
[[nodiscard]] Kernel generate_kernel(const Point& point, bool timed = false);

// Whether a file of ptx/ is for extended kernels alone, whose names then depend on it.
[[nodiscard]] inline bool is_extended_source(std::string_view name) { return name.starts_with("extended"); }

// What in the point no latency probe can follow: "stream a's tex". Empty if it has a probe.
[[nodiscard]] std::string no_probe_reason(const Point& point);

// The source of a program that holds these kernels. It includes the files of ptx/ by name.
[[nodiscard]] std::string program_source(const std::vector<const Kernel*>& kernels);

// The kernels that fill buffers and set the state of L2.
[[nodiscard]] std::string support_source();

}  // namespace cacheprobe::experiment
