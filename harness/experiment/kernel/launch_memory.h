#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "experiment/kernel/kernel_point.h"
#include "experiment/kernel/placement.h"
#include "measuring/buffer_windows.h"

namespace cacheprobe::experiment {

// The memory of a user's kernel on the GPU, as it is before a launch.
struct LaunchMemory {
  // What is compared, and put back, as one.
  struct Part {
    std::string label;
    cuda::DeviceRange range;
    std::string_view initial;  // In `on_host`.
    bool may_be_read = false;
    const CapturedMemory* captured = nullptr;  // The program's allocation that it is a part of, if any.
    std::uint64_t offset = 0;                  // Within that.
  };

  std::vector<std::string> parameters;
  std::vector<Part> parts;
  std::vector<measuring::AddressRange> buffers;  // Of the point's `arguments.buffers`.
  std::optional<CUaccessPolicyWindow> window;    // The launch's own.
  // Captured memory is not where the program had it, and the kernel may load an address.
  bool may_have_stale_pointers = false;
  std::shared_ptr<const cuda::FixedMemory> in_place;
  std::vector<cuda::DeviceMemory> on_device;
  std::vector<std::shared_ptr<const char>> on_host;
};

// A captured kernel with no PTX has its allocations on pages apart, unless it may load an address.
[[nodiscard]] Placing best_placing(const KernelPoint& point);

// Allocates and fills it. `placing` is for a captured launch. Throws std::runtime_error.
[[nodiscard]] LaunchMemory launch_memory(const KernelPoint& point, Placing placing);

}  // namespace cacheprobe::experiment
