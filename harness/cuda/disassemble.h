#pragma once

#include "cuda/disk_cache.h"
#include "cuda/tool.h"

namespace cacheprobe::cuda {

enum class ListingKind {
  all_sections,
  all_sections_fast,  // It skips the analysis of data flow, which only labels indirect branches.
  source_lines        // Only the code, with the line of each instruction.
};

// A result that is a failure is nvdisasm's refusal of this cubin. Throws Unavailable if it does not work at all.
[[nodiscard]] ProcessResult run_nvdisasm(const ToolkitProgram& nvdisasm, const std::filesystem::path& cubin,
                                         ListingKind kind);

// The cached listing of a generated kernel's cubin. Throws Unavailable, also if nvdisasm refuses the cubin.
[[nodiscard]] std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                                      const std::filesystem::path& nvdisasm = {});

[[nodiscard]] inline std::filesystem::path find_nvdisasm() { return ToolkitProgram::nvdisasm().path(); }

}  // namespace cacheprobe::cuda
