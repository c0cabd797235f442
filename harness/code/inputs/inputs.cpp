#include "code/inputs/inputs.h"

#include <unistd.h>

#include "code/inputs/compile.h"
#include "code/inputs/unpack.h"
#include "core/support/error.h"
#include "core/support/names.h"
#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::code {

CodeKind code_kind_of(const std::filesystem::path& file) {
  constexpr std::array source_endings{".cu", ".cuh", ".c",   ".cc",  ".cpp", ".cxx", ".c++",
                                      ".h",  ".hh",  ".hpp", ".hxx", ".inl", ".inc"};
  constexpr std::array binary_endings{".cubin", ".fatbin", ".o", ".a", ".so"};
  const std::string ending = lowercase(file.extension().string());
  const std::string head = first_bytes_of(file);
  if (is_binary_code(head) || contains(binary_endings, ending)) return CodeKind::binary;
  if (contains(source_endings, ending)) return CodeKind::source;
  if (ending == ".ptx") return CodeKind::ptx;
  if (ending == ".toml" || ending == ".json") return CodeKind::none;
  const auto has = [&](const char* text) { return head.find(text) != std::string::npos; };
  if (has(".version ") && has("\n.target ")) return CodeKind::ptx;
  return has("__global__") ? CodeKind::source : CodeKind::none;
}

std::vector<CodePart> code_parts(const std::filesystem::path& file, const std::vector<std::string>& archs,
                                 const std::vector<std::string>& nvcc_flags, const std::filesystem::path& scratch) try {
  if (!std::filesystem::exists(file)) throw InputError({file.string()}, "there is no such file");
  if (!std::filesystem::is_regular_file(file))
    throw InputError({file.string()}, "code must be in a regular file, and this is a folder, a pipe or a device");
  if (access(file.c_str(), R_OK) != 0) throw std::system_error(errno, std::generic_category(), file.string());
  const CodeKind kind = code_kind_of(file);
  if (kind != CodeKind::source && kind != CodeKind::ptx) {
    if (std::filesystem::file_size(file) > most_binary_bytes)
      throw InputError({file.string()}, "the limit for a binary is " + bytes_text(most_binary_bytes));
    if (!is_binary_code(first_bytes_of(file)))
      throw InputError({file.string()}, "this is no cubin, fatbin, archive or ELF file, whatever its ending says");
    return unpack_binary(file, scratch);
  }

  CodePart part{.name = file.filename()};
  for (const std::string& arch : archs.empty() ? std::vector<std::string>{""} : archs)
    part.units.push_back(compile_unit(file, arch, nvcc_flags, scratch / std::to_string(part.units.size())));
  return {part};
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe::code
