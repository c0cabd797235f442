#pragma once

#include <optional>
#include <string_view>

#include "results/import/profile.h"

namespace cacheprobe::results {

// A line of Nsight Compute's text that says whose tables follow:
//   scale(float *) (4096, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
// A summary for each GPU has a line with the device alone, and then the name is empty.
struct NcuTitle {
  KernelIdentity identity;  // With no process or launch.
  bool is_summary = false;
};

// Empty for any other line.
[[nodiscard]] std::optional<NcuTitle> parse_ncu_title(std::string_view line);

}  // namespace cacheprobe::results
