#pragma once

#include "code/inputs/code_unit.h"

namespace cacheprobe::code {

// Whether it is source, PTX or a binary, as opposed to a config. Its ending says so, or else how it starts.
[[nodiscard]] bool is_code(const std::filesystem::path& file);

// Throws InputError for a flag that these files would leave unused, as a check of that build would be none.
void check_flags_are_used(const std::vector<std::filesystem::path>& files, const std::vector<std::string>& nvcc_flags);

// Compiles, assembles or unpacks the file into `scratch`. Source is compiled for each of `archs`, or else for the local
// GPU; a binary gives all that it has. Throws InputError, and Unavailable if a tool is missing or broken.
[[nodiscard]] std::vector<CodePart> code_parts(const std::filesystem::path& file, const std::vector<std::string>& archs,
                                               const std::vector<std::string>& nvcc_flags,
                                               const std::filesystem::path& scratch);

}  // namespace cacheprobe::code
