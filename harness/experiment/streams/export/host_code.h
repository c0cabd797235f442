#pragma once

#include <string>

#include "experiment/streams/kernel.h"

namespace cacheprobe::experiment {

// The host's side of an exported program: a main() that fills the buffers, puts L2 in the point's state and launches
// `kernel` as `run` does. It follows the kernel and ptx/support.cuh in the file. Throws InputError for an index table
// that is too long to write out.
[[nodiscard]] std::string exported_host_code(const Point& point, const Kernel& kernel);

}  // namespace cacheprobe::experiment
