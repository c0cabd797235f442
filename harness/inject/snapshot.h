// Reads the memory that a launch can reach. The current context must be idle. Both throw std::runtime_error.
#pragma once

#include <functional>

#include "core/capture/capture.h"

namespace cacheprobe::inject {

// Writes to the folder the module's variables, and the memory that they and the parameters lead to, through any number
// of stored pointers. `reach` is as for ReachedMemory. The variables are asked for as late as can be.
void save_memory(Capture& capture, const std::filesystem::path& folder, std::uint64_t reach,
                 const std::function<std::vector<CapturedMemory>()>& variables);

void digest_memory_after(Capture& capture);

}  // namespace cacheprobe::inject
