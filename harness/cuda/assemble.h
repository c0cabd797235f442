#pragma once

#include "cuda/disk_cache.h"
#include "cuda/tool.h"

namespace cacheprobe::cuda {

struct AssemblerOptions {
  std::string arch;  // "sm_90a".
  std::vector<std::string> flags = {};
  std::string name = "probe.ptx";  // What the log calls the PTX.
};

struct Assembly {
  std::optional<std::string> cubin;  // None if the assembler refused the PTX or the options.
  std::string log = {};
};

// `assembler` is a ptxas, or an nvcc that hands its flags on to one. Any number of threads and processes may call this
// with one cache. An entry holds the PTX and the cubin. Throws Unavailable if the assembler does not work.
[[nodiscard]] Assembly assemble(const std::string& ptx, const ToolkitProgram& assembler,
                                const AssemblerOptions& options, const DiskCache& cache);

}  // namespace cacheprobe::cuda
