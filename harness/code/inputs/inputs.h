#pragma once

#include "code/inputs/code_unit.h"

namespace cacheprobe::code {

enum class CodeKind { none, source, ptx, binary };

// A file's ending tells its kind, or else how it starts. A config is `none`.
[[nodiscard]] CodeKind code_kind_of(const std::filesystem::path& file);
[[nodiscard]] inline bool is_code(const std::filesystem::path& file) { return code_kind_of(file) != CodeKind::none; }

// Compiles, assembles or unpacks the file into `scratch`. Source is compiled for each of `archs`, or else for the local
// GPU; a binary gives all that it has. Throws InputError, and Unavailable if a tool is missing or broken.
[[nodiscard]] std::vector<CodePart> code_parts(const std::filesystem::path& file, const std::vector<std::string>& archs,
                                               const std::vector<std::string>& nvcc_flags,
                                               const std::filesystem::path& scratch);

}  // namespace cacheprobe::code
