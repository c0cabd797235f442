#pragma once

#include "code/inputs/inputs.h"

namespace cacheprobe::code {

// Whether a file that starts so is a cubin, an object, an archive, a program, a library or a fatbin.
[[nodiscard]] bool is_binary_code(std::string_view first_bytes);

// Enough of a file to tell its kind; empty unless it is a regular file that can be read.
[[nodiscard]] std::string first_bytes_of(const std::filesystem::path& file);

// Writes each cubin of a binary to the empty `folder`. An archive gives a part for each member that has GPU code.
// Throws InputError if the file is damaged, and Unavailable if cuobjdump is needed and does not work.
[[nodiscard]] std::vector<CodePart> unpack_binary(const std::filesystem::path& file,
                                                  const std::filesystem::path& folder);

}  // namespace cacheprobe::code
