#include "code/inputs/nvcc_flags.h"

#include "code/inputs/inputs.h"
#include "core/support/error.h"
#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

std::string option_name(const std::string& flag) { return flag.substr(0, flag.find_first_of("= ")); }

}  // namespace

void check_nvcc_flags(const std::vector<std::string>& flags) {
  constexpr std::array name_archs{"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"};
  for (const std::string& flag : flags) {
    if (flag.find_first_of("$`;|&\n") != std::string::npos)
      throw InputError(formatted("nvcc would hand `{}` to a shell; take out its $, `, ;, | or &", flag));
    if (contains(name_archs, option_name(flag)))
      throw InputError(formatted("--nvcc={}: name the architectures with --arch, as in --arch sm_80,sm_90", flag));
  }
}

std::vector<std::string> assembler_flags_in(const std::vector<std::string>& nvcc_flags) {
  constexpr std::array with_value{"-Xptxas", "--ptxas-options",          "-maxrregcount", "--maxrregcount",
                                  "-rdc",    "--relocatable-device-code"};
  std::vector<std::string> flags;
  for (std::size_t i = 0; i < nvcc_flags.size(); ++i) {
    const std::string& flag = nvcc_flags[i];
    if (flag == "-G" || flag == "--device-debug" || contains(with_value, option_name(flag))) flags.push_back(flag);
    if (contains(with_value, flag) && i + 1 < nvcc_flags.size()) flags.push_back(nvcc_flags[++i]);
  }
  return flags;
}

void check_flags_are_used(const std::vector<std::filesystem::path>& files, const std::vector<std::string>& nvcc_flags) {
  const auto first_of = [&](CodeKind kind) {
    return std::find_if(files.begin(), files.end(), [&](const auto& file) { return code_kind_of(file) == kind; });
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

}  // namespace cacheprobe::code
