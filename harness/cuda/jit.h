#pragma once

#include <string>

#include "cuda/handles.h"

namespace cacheprobe::cuda {

// The driver's own cubin for some PTX, for the current context's GPU. With `cache_in_l1`, plain loads go through L1
// where they otherwise would not. Throws CompileError with the driver's log, and CudaError.
[[nodiscard]] std::string jit_compile(const std::string& ptx, bool cache_in_l1);

}  // namespace cacheprobe::cuda
