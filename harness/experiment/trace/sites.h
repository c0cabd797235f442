// Decides which PTX instructions stand for the accesses that a kernel's machine code makes.
#pragma once

#include <string>
#include <vector>

#include "experiment/trace/trace.h"

namespace cacheprobe::experiment {

struct PlannedSite {
  TraceSite site;
  bool is_generic = false;  // Only the running kernel knows whether its address is in global memory.
  // Why the machine code's requests may differ from the PTX's. The trace is of no use if it ever runs.
  std::string doubt = {};
};

// Why no trace could give the point's hit rates; empty if one can.
[[nodiscard]] std::string why_untraceable(const KernelPoint& point);

// In the order of the PTX. It leaves out an instruction that ptxas merges into another. Throws Unavailable.
[[nodiscard]] std::vector<PlannedSite> plan_sites(const KernelSource& source);

}  // namespace cacheprobe::experiment
