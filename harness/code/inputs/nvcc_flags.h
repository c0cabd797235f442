#pragma once

#include <filesystem>
#include <vector>

namespace cacheprobe::code {

// Throws InputError for a flag that names an architecture, or that nvcc's shell would expand.
void check_nvcc_flags(const std::vector<std::string>& flags);

// Those of nvcc's flags that act on ptxas, each with its value.
[[nodiscard]] std::vector<std::string> assembler_flags_in(const std::vector<std::string>& nvcc_flags);

// Throws InputError for a flag that these files would leave unused, since the audit would then be of another build.
void check_flags_are_used(const std::vector<std::filesystem::path>& files, const std::vector<std::string>& nvcc_flags);

}  // namespace cacheprobe::code
