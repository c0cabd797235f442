#pragma once

#include <filesystem>
#include <memory>

#include "code/ptx/module.h"

namespace cacheprobe::code {

// The largest inputs that are taken. PTX and cubins are held in memory, with several times their size in text.
constexpr std::size_t most_source_bytes = std::size_t{64} << 20U;
constexpr std::size_t most_ptx_bytes = std::size_t{256} << 20U;
constexpr std::size_t most_cubin_bytes = std::size_t{256} << 20U;
constexpr std::uint64_t most_binary_bytes = std::uint64_t{4} << 30U;

// Machine code for one architecture, with the PTX that it was made of if that is known.
struct CodeUnit {
  std::filesystem::path cubin;
  std::shared_ptr<const PtxModule> ptx = {};
  int arch = 0;  // This and what follows are set once the cubin has been read.
  std::set<std::string> kernels = {};
  bool has_functions = false;
};

// All the GPU code of a file, or of one member of an archive.
struct CodePart {
  std::string name;  // "both.a(plain.o)".
  std::vector<CodeUnit> units = {};
  std::set<std::string> ptx_kernels = {};  // The kernels of the PTX that a binary holds for the driver.
  bool is_relocatable = false;             // Another part may hold the machine code that linking made of that PTX.
  std::string unreadable = {};             // Why there is code in it that cannot even be listed.
};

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
