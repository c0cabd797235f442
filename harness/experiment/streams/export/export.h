#pragma once

#include "experiment/streams/kernel.h"
#include "experiment/sweep/plan.h"

namespace cacheprobe::experiment {

// A whole CUDA program for one point, which opens with the commands to build and to profile it. `number` counts from
// 1, and can be left out of a plan with one point. Throws InputError.
[[nodiscard]] std::string export_point(const Plan& plan, std::optional<std::size_t> number,
                                       const std::string& file_name);

// The host's side of an exported program: a main() that fills the buffers, puts L2 in the point's state and launches
// `kernel` as `run` does. It follows the kernel and ptx/support.cuh in the file. Throws InputError for an index table
// that is too long to write out.
[[nodiscard]] std::string exported_host_code(const Point& point, const Kernel& kernel);

}  // namespace cacheprobe::experiment
