#pragma once

#include "code/inputs/inputs.h"

namespace cacheprobe::code {

// Makes a cubin of source or PTX, with LineTable::instruction_ids, in files whose paths start with `stem`. With no
// `arch`, source is compiled for the local GPU, and PTX for its own target or, if ptxas no longer knows that, for the
// local GPU. Throws InputError, with the user's own file and line for a mistake in the code, and Unavailable if a tool
// is broken.
[[nodiscard]] CodeUnit compile_unit(const std::filesystem::path& file, const std::string& arch,
                                    const std::vector<std::string>& nvcc_flags, const std::filesystem::path& stem);

}  // namespace cacheprobe::code
