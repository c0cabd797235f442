#pragma once

#include <string>
#include <vector>

#include "core/support/process.h"
#include "experiment/streams/stream_gpu.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

using measuring::Trial;

// A profiler that is a program of its own cannot join a process that is running. So it starts this run again, with a
// list of launches in this variable, and that process makes those launches and nothing else.
constexpr const char* launches_variable = "CACHEPROBE_LAUNCHES";

// Runs the trials under `profiler`, a command line that takes --log-file, and returns its log. `own_command` starts a
// process that plans the same points, so that a launch's number means the same there. Throws Unavailable.
[[nodiscard]] std::string profiler_log(std::vector<std::string> profiler, const std::vector<std::string>& own_command,
                                       const std::vector<Trial>& trials);

// The process that the profiler has started calls this in place of its run.
void make_listed_launches(const std::string& list, const std::vector<const Point*>& points, const KernelSet& kernels,
                          StreamGpu& gpu);

}  // namespace cacheprobe::run
