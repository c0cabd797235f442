#pragma once

#include "code/inputs/code_unit.h"

namespace cacheprobe::code {

// Both make a cubin with LineTable::instruction_ids, in files whose paths start with `stem`. They throw InputError,
// with the user's own file and line for a mistake in the code, and Unavailable if a tool does not work.

// With no `arch` it is for the local GPU.
[[nodiscard]] CodeUnit compile_source_file(const std::filesystem::path& file, const std::string& arch,
                                           const std::vector<std::string>& nvcc_flags,
                                           const std::filesystem::path& stem);

// With no `arch` it is for the PTX's own target, or if ptxas no longer knows that, for the local GPU.
[[nodiscard]] CodeUnit assemble_ptx_file(const std::filesystem::path& file, const std::string& arch,
                                         const std::vector<std::string>& nvcc_flags, const std::filesystem::path& stem);

}  // namespace cacheprobe::code
