#pragma once

#include "experiment/kernel/kernel_gpu.h"
#include "experiment/trace/instrument.h"

namespace cacheprobe::experiment {

// Room for the trace of any kernel. Throws std::runtime_error.
[[nodiscard]] cuda::DeviceMemory memory_for_traces(std::uint64_t capacity = trace_capacity);

// All the SMs take turns at one counter, so a copy can take as many times as long as its kernel as there are SMs.
[[nodiscard]] inline double longest_recording_s(double kernel_s, const Target& target) {
  return kernel_s * static_cast<double>(target.sms);
}

// The instrumented copy of a kernel, and what it writes to such memory. Every call throws std::runtime_error.
class TraceRecorder {
 public:
  TraceRecorder(const KernelSource& source, cuda::DeviceMemory memory, std::uint64_t capacity = trace_capacity);

  [[nodiscard]] const std::shared_ptr<const Variant>& copy() const { return copy_; }

  // `launch` is to run the copy once, as the point has it. The log is empty if that touched no global memory.
  [[nodiscard]] Trace record(const KernelPoint& point, const std::function<void()>& launch) const;

 private:
  std::vector<PlannedSite> sites_;
  TraceLayout layout_;
  cuda::DeviceMemory memory_;
  std::shared_ptr<const Variant> copy_;
};

// Launches an instrumented copy of the kernel once, and holds its output to the unchanged kernel's. The launch must
// have been set up by KernelGpu::check_output(). Policies change no address, so the trace serves all of them. Throws
// std::runtime_error with the reason for having none.
[[nodiscard]] Trace record_trace(KernelGpu& gpu, const KernelLaunch& launch, std::uint64_t capacity = trace_capacity);

}  // namespace cacheprobe::experiment
