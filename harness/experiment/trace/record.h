#pragma once

#include "experiment/kernel/kernel_gpu.h"
#include "experiment/trace/trace.h"

namespace cacheprobe::experiment {

// Launches an instrumented copy of the kernel once, and holds its output to the unchanged kernel's. The launch must
// have been set up by KernelGpu::check_output(). Policies change no address, so the trace serves all of them. Throws
// std::runtime_error with the reason for having none.
[[nodiscard]] Trace record_trace(KernelGpu& gpu, const KernelLaunch& launch, std::uint64_t capacity = trace_capacity);

}  // namespace cacheprobe::experiment
