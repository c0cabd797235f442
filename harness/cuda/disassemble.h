#pragma once

#include "cuda/disk_cache.h"
#include "cuda/tool.h"

namespace cacheprobe::cuda {

// The cached listing of a generated kernel's cubin. Throws Unavailable, also if nvdisasm refuses the cubin.
[[nodiscard]] std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                                      const std::filesystem::path& nvdisasm = {});

[[nodiscard]] inline std::filesystem::path find_nvdisasm() { return ToolkitProgram::nvdisasm().path(); }

}  // namespace cacheprobe::cuda
