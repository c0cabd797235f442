#pragma once

#include <filesystem>
#include <string>

#include "cuda/disk_cache.h"

namespace cacheprobe::cuda {

// Both throw Unavailable if nvdisasm is missing or broken, or refuses the cubin.
[[nodiscard]] std::filesystem::path find_nvdisasm();
[[nodiscard]] std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                                      std::filesystem::path nvdisasm = {});

}  // namespace cacheprobe::cuda
