#include "inspect/inputs.h"

#include <fstream>

#include "cuda/toolkit.h"
#include "inspect/cubin.h"
#include "inspect/unpack.h"
#include "pipeline/run.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

namespace fs = std::filesystem;

std::string first_bytes(const fs::path& file) {
  std::string head(64, '\0');
  if (std::error_code ignored; fs::is_regular_file(file, ignored))
    std::ifstream(file, std::ios::binary).read(head.data(), static_cast<std::streamsize>(head.size()));
  return head;
}

bool has_ending(const fs::path& file, std::string_view ending) {
  return lowercase(file.extension().string()) == ending;
}

void run_tool(const std::vector<std::string>& command, const fs::path& subject) {
  const ProcessResult result = run_process(command);
  if (result.exit_code == 0) return;
  throw InputError({subject.string()}, formatted("{} failed:\n{}", fs::path(command.front()).filename().string(),
                                                 trimmed(result.errors + result.output)));
}

// `assembler` takes -arch and -o. The PTX is for `arch`, or if that is empty for the architecture that it names.
CodeUnit assembled(const std::string& ptx, const fs::path& origin, const std::string& arch,
                   std::vector<std::string> assembler, const fs::path& stem) {
  auto module = std::make_shared<PtxModule>(parse_ptx(ptx, has_ending(origin, ".ptx") ? origin.string() : ""));
  if (module->target.empty()) throw InputError({origin.string()}, "this is no PTX: it has no .target");
  const fs::path source = stem.string() + ".ptx";
  const fs::path cubin = stem.string() + ".cubin";
  assembler.insert(assembler.end(), {"-arch", arch.empty() ? module->target : arch, "-lineinfo", "-o", cubin, source});
  replace_file(source, module->marked);
  ProcessResult result = run_process(assembler);
  if (result.errors.find("Unresolved extern") != std::string::npos) {
    assembler.emplace_back(fs::path(assembler.front()).filename() == "nvcc" ? "-rdc=true" : "--compile-only");
    result = run_process(assembler);
  }
  if (result.exit_code != 0) {
    replace_file(source, ptx);  // So that the message has the user's own lines.
    run_tool(assembler, origin);
    return {cubin};
  }
  module->marked = std::string();
  return {cubin, module};
}

std::vector<std::string> ptxas_command() {
  return {find_toolkit_file("CACHEPROBE_PTXAS", {"ptxas"}, cuda_package("cuda-nvcc-tools"))};
}

// nvcc hands its arguments to a shell. So it is never told the file's name, and flags may hold nothing that a shell
// would expand.
CodeUnit compiled(const fs::path& file, const std::string& arch, const std::vector<std::string>& flags,
                  const fs::path& stem) {
  const std::string path = fs::absolute(file);
  if (path.find_first_of("\"\n") != std::string::npos)
    throw InputError({file.string()}, "nvcc cannot take a path with a quote or a line break in it");
  std::vector<std::string> nvcc{find_toolkit_file("CACHEPROBE_NVCC", {"nvcc"}, cuda_package("cuda-nvcc"))};
  for (const std::string& flag : flags) {
    if (flag.find_first_of("$`;|&\n") != std::string::npos)
      throw InputError(formatted("nvcc would hand `{}` to a shell; take out its $, `, ;, | or &", flag));
    constexpr std::array name_archs{"-arch", "--gpu-architecture", "-gencode", "--generate-code",
                                    "-code", "--gpu-code"};
    if (contains(name_archs, flag.substr(0, flag.find_first_of("= "))))
      throw InputError(formatted("--nvcc={}: name the architectures with --arch, as in --arch sm_80,sm_90", flag));
    nvcc.push_back(flag);
  }
  const std::string wrapper = stem.string() + ".cu";
  const std::string ptx = stem.string() + "-source.ptx";
  replace_file(wrapper, formatted("#include \"{}\"\n", path));
  std::vector<std::string> command = nvcc;
  command.insert(command.end(), {"-arch", arch, "-lineinfo", "-ptx", "-o", ptx, wrapper});
  run_tool(command, file);
  nvcc.emplace_back("-cubin");
  return assembled(read_file(ptx), file, arch, nvcc, stem);
}

}  // namespace

bool is_code(const fs::path& file) {
  const std::string head = first_bytes(file);
  return has_ending(file, ".cu") || has_ending(file, ".cuh") || has_ending(file, ".ptx") ||
         head.starts_with("\177ELF") || head.starts_with("!<arch>\n") || head.starts_with("\x50\xed\x55\xba");
}

std::vector<CodeUnit> code_units(const fs::path& file, const std::vector<std::string>& archs,
                                 const std::vector<std::string>& nvcc_flags, const fs::path& scratch) try {
  if (!fs::is_regular_file(file)) throw InputError({file.string()}, "there is no such file");
  std::vector<CodeUnit> units;
  const auto stem = [&] { return scratch / std::to_string(units.size()); };
  const auto assemble = [&](const fs::path& ptx) {
    for (const std::string& arch : archs.empty() ? std::vector<std::string>{""} : archs)
      units.push_back(assembled(as_utf8(read_file(ptx)), file, arch, ptxas_command(), stem()));
  };

  if (has_ending(file, ".cu") || has_ending(file, ".cuh")) {
    for (const std::string& arch : archs.empty() ? std::vector{arch_name(local_target().arch)} : archs)
      units.push_back(compiled(file, arch, nvcc_flags, stem()));
  } else if (has_ending(file, ".ptx")) {
    assemble(file);
  } else if (read_cubin(first_bytes(file))) {
    units.push_back({fs::absolute(file)});
  } else {
    for (const fs::path& cubin : unpack_cubins(file, scratch)) units.push_back({cubin});
  }
  return units;
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe
