#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/disk_cache.h"
#include "cuda/nvrtc.h"
#include "experiment/streams/kernel.h"

namespace cacheprobe::experiment {

// Throws CompileError, or Unavailable without NVRTC or if NVRTC does not know the architecture.
[[nodiscard]] cuda::Binary compile_source(const std::string& source, int arch, const cuda::DiskCache& cache,
                                          bool l1_opt_in = false);

// Kernels that were compiled together. Their one cubin is what gets audited, checksummed, timed and counted.
struct Program {
  std::vector<const Kernel*> kernels;
  cuda::Binary binary = {};
  std::string error = {};  // If it is not empty, there is no binary.
  int arch = 0;            // The architecture of the cubin.
};

// Puts many kernels in each program, and compiles the programs in parallel. A kernel for which `compile` throws
// CompileError fails alone.
using CompileSource = std::function<cuda::Binary(const std::string& source, bool l1_opt_in)>;
[[nodiscard]] std::vector<Program> compile_in_batches(const std::vector<const Kernel*>& kernels, int arch,
                                                      const CompileSource& compile);

}  // namespace cacheprobe::experiment
