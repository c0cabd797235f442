#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compile/disk_cache.h"
#include "cuda/nvrtc.h"
#include "generate/kernel.h"

namespace cacheprobe {

// Throws CompileError, or Unavailable without NVRTC.
[[nodiscard]] Binary compile_source(const std::string& source, int arch, const DiskCache& cache);

// Kernels that were compiled together. Their one cubin is what gets audited, checksummed, timed and counted.
struct Program {
  std::vector<const Kernel*> kernels;
  Binary binary;
  std::string error;  // Then there is one kernel and no binary.
};

// Many kernels to a program, and the programs in parallel. A kernel that does not compile fails alone.
// Throws Unavailable without NVRTC, or if NVRTC does not know the architecture.
[[nodiscard]] std::vector<Program> compile_kernels(const std::vector<const Kernel*>& kernels, int arch,
                                                   const DiskCache& cache);

}  // namespace cacheprobe
