#include "code/inputs/inputs.h"

#include <unistd.h>

#include "code/inputs/assemble.h"
#include "code/inputs/unpack.h"
#include "core/support/error.h"
#include "core/support/number_text.h"
#include "core/support/text.h"
#include "run/pipeline/run.h"

namespace cacheprobe::code {
namespace {

namespace fs = std::filesystem;

enum class CodeKind { none, source, ptx, binary };

CodeKind code_kind_of(const fs::path& file) {
  constexpr std::array of_source{".cu", ".cuh", ".c",   ".cc",  ".cpp", ".cxx", ".c++",
                                 ".h",  ".hh",  ".hpp", ".hxx", ".inl", ".inc"};
  constexpr std::array of_binaries{".cubin", ".fatbin", ".o", ".a", ".so"};
  const std::string ending = lowercase(file.extension().string());
  const std::string head = first_bytes_of(file);
  if (is_binary_code(head) || contains(of_binaries, ending)) return CodeKind::binary;
  if (contains(of_source, ending)) return CodeKind::source;
  if (ending == ".ptx") return CodeKind::ptx;
  if (ending == ".toml" || ending == ".json") return CodeKind::none;
  const auto has = [&](const char* text) { return head.find(text) != std::string::npos; };
  if (has(".version ") && has("\n.target ")) return CodeKind::ptx;
  return has("__global__") ? CodeKind::source : CodeKind::none;
}

void check_binary(const fs::path& file) {
  if (fs::file_size(file) > most_binary_bytes)
    throw InputError({file.string()}, "the limit for a binary is " + bytes_text(most_binary_bytes));
  if (!is_binary_code(first_bytes_of(file)))
    throw InputError({file.string()}, "this is no cubin, fatbin, archive or ELF file, whatever its ending says");
}

}  // namespace

bool is_code(const fs::path& file) { return code_kind_of(file) != CodeKind::none; }

void check_flags_are_used(const std::vector<fs::path>& files, const std::vector<std::string>& nvcc_flags) {
  const auto first_of = [&](CodeKind kind) {
    return std::find_if(files.begin(), files.end(), [&](const fs::path& file) { return code_kind_of(file) == kind; });
  };
  const std::vector<std::string> for_ptxas = assembler_flags_in(nvcc_flags);
  const auto binary = first_of(CodeKind::binary);
  const bool has_source = first_of(CodeKind::source) != files.end();
  for (const std::string& flag : nvcc_flags) {
    const bool is_for_ptxas = contains(for_ptxas, flag);
    if (binary != files.end() && (is_for_ptxas || !has_source)) {
      throw InputError({binary->string()},
                       formatted("the flag {} is not used, as this is compiled already; build it with the flag", flag));
    }
    if (!has_source && !is_for_ptxas) {
      throw InputError(
          {files.front().string()},
          formatted("the flag {} is not used, as PTX takes only the flags for ptxas, such as -Xptxas=-dlcm=cg", flag));
    }
  }
}

std::vector<CodePart> code_parts(const fs::path& file, const std::vector<std::string>& archs,
                                 const std::vector<std::string>& nvcc_flags, const fs::path& scratch) try {
  if (!fs::exists(file)) throw InputError({file.string()}, "there is no such file");
  if (!fs::is_regular_file(file))
    throw InputError({file.string()}, "code must be in a regular file, and this is a folder, a pipe or a device");
  if (access(file.c_str(), R_OK) != 0) throw std::system_error(errno, std::generic_category(), file.string());
  const CodeKind kind = code_kind_of(file);
  if (kind != CodeKind::source && kind != CodeKind::ptx) {
    check_binary(file);
    return unpack_binary(file, scratch);
  }

  const bool is_source = kind == CodeKind::source;
  CodePart part{.name = file.filename()};
  for (const std::string& arch :
       archs.empty() ? std::vector{is_source ? arch_name(run::local_target().arch) : ""} : archs) {
    const fs::path stem = scratch / std::to_string(part.units.size());
    part.units.push_back(is_source ? compile_source_file(file, arch, nvcc_flags, stem)
                                   : assemble_ptx_file(file, arch, nvcc_flags, stem));
  }
  return {part};
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe::code
