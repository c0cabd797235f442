#include "code/inputs/loaded_code.h"

#include <elf.h>

#include <system_error>

#include "code/inputs/fatbin.h"
#include "code/inputs/inputs.h"
#include "code/inputs/kernel_reach.h"
#include "code/inputs/line_tables.h"
#include "code/inputs/stand_in.h"
#include "code/ptx/assembler_options.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/lines.h"
#include "core/support/names.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "cuda/assemble.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {
namespace {

constexpr std::string_view loaded_ptx_heading = "// cacheprobe took this PTX out of a program.\n";

// Each round of a search has ptxas read the whole module again.
constexpr std::size_t most_stand_in_bytes = std::size_t{8} << 20U;

// What an image has for one GPU.
struct ImageCode {
  std::string cubin = {};
  std::string ptx = {};
  std::string options = {};  // That ptxas had, or that the driver's compiler will have.
  std::string remark = {};   // Why there is no PTX, though the image has some.
};

void take_cubin(ImageCode& code, std::string cubin) {
  code.cubin = std::move(cubin);
  if (!cuda::read_cubin(code.cubin)) throw InputError("its machine code is no cubin");
}

// PTX for another architecture than the cubin was made from may have other code under its `#if __CUDA_ARCH__`.
ImageCode code_in_fatbin(std::string_view image, int arch) {
  std::vector<FatbinEntry> entries = fatbin_entries(image);
  const std::string all = joined(transformed(entries, &FatbinEntry::name), ", ");
  const bool ignores_cubins = environment_variable("CUDA_FORCE_PTX_JIT") == "1";
  std::erase_if(entries, [&](const auto& entry) { return !entry.runs_on(arch) || (ignores_cubins && !entry.is_ptx); });
  if (entries.empty())
    throw InputError(
        formatted("it has no cubin or PTX that runs on sm_{}{}{}", arch, all.empty() ? "" : ", only ", all));
  const FatbinEntry& chosen = entries.front();
  if (chosen.is_ptx) return {.ptx = chosen.content(), .options = chosen.options};

  ImageCode code;
  take_cubin(code, chosen.content());
  const int noted = ElfFile(code.cubin).ptx_arch();
  const int ptx_arch = noted != 0 ? noted : chosen.arch;
  for (const FatbinEntry& entry : entries) {
    if (!entry.is_ptx) continue;
    code.remark = formatted("its PTX is not used: it is for {}, and its code for {} was made from other PTX",
                            entry.name(), chosen.name());
    if (entry.arch != ptx_arch || entry.suffix != chosen.suffix) continue;
    try {
      code.ptx = entry.content();
      code.options = entry.options;
    } catch (const InputError& error) {
      code.remark = formatted("its PTX is not used: {}", error.what());
    }
    break;
  }
  return code;
}

ImageCode code_in_image(std::string image, int arch) {
  ImageCode code;
  if (is_fatbin(image)) {
    code = code_in_fatbin(image, arch);
  } else if (image.starts_with(ELFMAG)) {
    take_cubin(code, std::move(image));
    const FatbinEntry alone{.arch = cuda::read_cubin(code.cubin)->arch};
    if (!alone.runs_on(arch)) throw InputError(formatted("its code is for {}, and not for sm_{}", alone.name(), arch));
  } else {
    image.erase(image.find_last_not_of('\0') + 1);
    if (image.find('\0') != std::string::npos || image.find(".target") == std::string::npos)
      throw InputError("this is no fatbin, cubin or PTX");
    code.ptx = std::move(image);
  }
  const ElfFile elf(code.cubin);
  if (code.ptx.empty()) code.ptx = embedded_ptx(elf);
  const auto is_linked_ptx = [](const ElfFile::Section& each) { return each.name.starts_with(".nv_debug_ptx_txt."); };
  if (std::ranges::any_of(elf.sections, is_linked_ptx)) code.remark = "its PTX is not used: it was linked from parts";
  if (std::string noted = elf.assembler_options(); !noted.empty()) code.options = std::move(noted);
  return code;
}

// The PTX, as a kernel's own file is assembled for a replay.
struct Reassembly {
  std::string ptx = {};
  std::string cubin = {};    // Of the kernel alone.
  std::string trouble = {};  // Why there is none.
};

std::string first_complaint_in(std::string_view log) {
  while (!log.empty()) {
    const std::string_view line = take_line(log);
    const std::size_t at = std::min(line.find("error"), line.find("fatal"));
    if (at != std::string_view::npos) return std::string(trimmed(line.substr(line.find(':', at) + 1)));
  }
  return "";
}

cuda::Assembly assembled_alone(const PtxModule& module, const std::string& kernel, int arch) {
  const std::string plain = formatted("sm_{}", arch);
  const bool has_letter = module.target.starts_with(plain) && module.target.size() == plain.size() + 1;
  const std::string ptx = print_ptx(module, LineTable::instruction_ids);
  const auto assemble_with = [&](std::vector<std::string> flags) {
    return cuda::assemble(ptx, cuda::ToolkitProgram::ptxas(),
                          {.arch = has_letter ? module.target : plain, .flags = std::move(flags)}, cuda::DiskCache({}));
  };
  const cuda::Assembly assembly = assemble_with({"-lineinfo", "-e", kernel});
  // The module may hold the address of another kernel.
  const bool needs_all = !assembly.cubin && assembly.log.find("Undefined reference") != std::string::npos;
  return needs_all ? assemble_with({"-lineinfo"}) : assembly;
}

// PTX of a later release seldom uses anything new, so it is tried under the latest version that this ptxas reads.
bool lower_version(PtxModule& module, std::string_view log) {
  constexpr std::string_view words = "current version is '";
  const std::size_t at = log.find(words);
  if (at == std::string_view::npos || !module.statements.front().text.starts_with(".version")) return false;
  log.remove_prefix(at + words.size());
  const PtxStatement& version = module.statements.front();
  module = parse_ptx(module.text.replace(version.begin, version.end - version.begin,
                                         formatted(".version {}", log.substr(0, log.find('\'')))),
                     "");
  return true;
}

// A replacement of the module is made of its PTX, which must therefore have all `kernels`.
Reassembly reassembled(const std::string& ptx, const PtxasOptions& options, const std::vector<std::string>& kernels,
                       const std::string& kernel, int arch) {
  PtxModule module = parse_ptx(std::string(loaded_ptx_heading) + ptx, "");
  for (const std::string& name : kernels) {
    const PtxFunction* function = find_mapped(module.functions, name);
    if (function != nullptr && function->is_kernel && !function->code.empty()) continue;
    return {.trouble = formatted("it has no kernel {}", cuda::demangled(name))};
  }
  if (std::string folded = with_options_folded(module, options); folded != module.text)
    module = parse_ptx(std::move(folded), "");
  cuda::Assembly assembly = assembled_alone(module, kernel, arch);
  if (!assembly.cubin && lower_version(module, assembly.log)) assembly = assembled_alone(module, kernel, arch);
  if (assembly.cubin) return {.ptx = std::move(module.text), .cubin = std::move(*assembly.cubin)};
  return {.ptx = std::move(module.text),
          .trouble = "this ptxas cannot assemble it: " + first_complaint_in(assembly.log)};
}

std::string options_text(const PtxasOptions& options) { return "the options " + joined(options.others, " "); }

LoadedCode compiled_by_driver(const ImageCode& code, const std::string& kernel, int arch) {
  const PtxasOptions options = read_ptxas_options(code.options);
  Reassembly ours = reassembled(code.ptx, options, {kernel}, kernel, arch);
  if (ours.ptx.empty()) throw InputError(ours.trouble);
  if (ours.cubin.empty()) return {.cubin = "", .refusal = "it has only PTX for this GPU, and " + ours.trouble};
  if (!options.others.empty())
    return {
        .cubin = "",
        .refusal = formatted("it has only PTX for this GPU, which the driver compiles with {}", options_text(options))};
  KernelReach reach = kernel_reach(ours.cubin, kernel);
  return {.cubin = "",
          .ptx = std::move(ours.ptx),
          .remark = "the driver compiles it from PTX, and may make other machine code of that than this ptxas does",
          .variables = std::move(reach.variables),
          .refusal = std::move(reach.refusal)};
}

std::uint64_t registers_of(const std::string& cubin, const std::string& kernel) {
  return cuda::read_cubin(cubin).value().registers[kernel];
}

LoadedCode loaded_as_cubin(ImageCode code, const std::string& kernel, int arch) {
  const ElfFile elf(code.cubin);
  if (elf.kernel(kernel) == 0) throw InputError(formatted("it has no kernel {}", cuda::demangled(kernel)));
  const PtxasOptions options = read_ptxas_options(code.options);
  KernelReach reach;
  Reassembly ours;
  parallel_for(2, [&](std::size_t task) {
    if (task == 0) reach = kernel_reach(code.cubin, kernel);
    if (task == 0 || code.ptx.empty()) return;
    ours = code.ptx.size() > most_stand_in_bytes
               ? Reassembly{.trouble = formatted("it has over {} MiB", most_stand_in_bytes >> 20U)}
               : reassembled(code.ptx, options, elf.kernels(), kernel, arch);
  });

  if (!reach.refusal.empty()) return {.cubin = std::move(code.cubin), .refusal = std::move(reach.refusal)};
  if (!code.ptx.empty()) code.remark.clear();
  if (!ours.cubin.empty() && ElfFile(ours.cubin).code_of(kernel) != elf.code_of(kernel)) {
    const KernelBuild programs{std::move(reach.code), registers_of(code.cubin, kernel)};
    if (options.others.empty()) {
      const KernelBuild build{kernel_reach(ours.cubin, kernel).code, registers_of(ours.cubin, kernel)};
      ours.trouble = unfit_as_stand_in(build, programs);
      code.remark = formatted(
          "its PTX assembles to different machine code here, with the same global accesses and {} registers "
          "(the program's has {})",
          build.registers, programs.registers);
    } else {
      ours.trouble = "it was assembled with " + options_text(options);
    }
  }
  if (!ours.trouble.empty()) code.remark = "its PTX is not used: " + ours.trouble;
  if (const std::vector<std::string> changed = changed_sources(elf); !changed.empty())
    code.remark += formatted("{}lines may have moved, as it was compiled before a change to {}",
                             code.remark.empty() ? "" : "; ", joined(changed, ", "));
  return {.cubin = std::move(code.cubin),
          .ptx = ours.trouble.empty() ? std::move(ours.ptx) : "",
          .remark = std::move(code.remark),
          .variables = std::move(reach.variables)};
}

}  // namespace

LoadedCode loaded_code(const std::filesystem::path& image, const std::string& kernel, int arch) try {
  constexpr std::size_t most_image_bytes = std::size_t{2} << 30U;
  ImageCode code = code_in_image(read_file(image, most_image_bytes), arch);
  return code.cubin.empty() ? compiled_by_driver(code, kernel, arch) : loaded_as_cubin(std::move(code), kernel, arch);
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

bool is_loaded_ptx(std::string_view ptx) { return ptx.starts_with(loaded_ptx_heading); }

}  // namespace cacheprobe::code
