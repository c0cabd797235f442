#include "code/inputs/assemble.h"

#include "core/support/encoding.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "cuda/cubin.h"
#include "cuda/tool.h"
#include "run/pipeline/run.h"

namespace cacheprobe::code {
namespace {

namespace fs = std::filesystem;

bool mentions(const ProcessResult& result, const std::string& words) {
  return result.errors.find(words) != std::string::npos || result.output.find(words) != std::string::npos;
}

std::string option_name(const std::string& flag) { return flag.substr(0, flag.find_first_of("= ")); }

// nvcc hands its arguments to a shell, so flags may hold nothing that a shell would expand.
void check_nvcc_flags(const std::vector<std::string>& flags) {
  constexpr std::array name_archs{"-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"};
  for (const std::string& flag : flags) {
    if (flag.find_first_of("$`;|&\n") != std::string::npos)
      throw InputError(formatted("nvcc would hand `{}` to a shell; take out its $, `, ;, | or &", flag));
    if (contains(name_archs, option_name(flag)))
      throw InputError(formatted("--nvcc={}: name the architectures with --arch, as in --arch sm_80,sm_90", flag));
  }
}

// Turns PTX into a cubin, through ptxas or through nvcc, which then passes the user's flags on.
class PtxAssembler {
 public:
  // `is_generated` says that the PTX was made of `file`, and is not that file itself. It goes to `stem`.ptx.
  PtxAssembler(std::string ptx, fs::path file, bool is_generated, const fs::path& stem)
      : ptx_(std::move(ptx)),
        file_(std::move(file)),
        is_generated_(is_generated),
        input_(stem.string() + ".ptx"),
        cubin_(stem.string() + ".cubin"),
        module_(std::make_shared<PtxModule>(parse_ptx(ptx_, is_generated ? "" : file_.string()))) {}

  [[nodiscard]] const std::string& target() const { return module_->target; }

  // `arch` may be empty, for the PTX's own.
  CodeUnit assemble(const cuda::ToolkitProgram& program, std::vector<std::string> arguments, const std::string& arch) {
    // The name of a virtual architecture stands for the real one.
    const std::string own = "sm_" + target().substr(target().find('_') + 1);
    arguments.insert(arguments.end(), {"-lineinfo", "-o", cubin_, input_, "-arch", arch.empty() ? own : arch});
    replace_file(input_, module_->marked);
    ProcessResult result = program.run(arguments);
    // A driver compiles PTX for the GPU that it has, however old the target is.
    if (arch.empty() && result.exit_code != 0 && mentions(result, "'" + own + "'")) {
      arguments.back() = arch_name(run::local_target().arch);
      result = program.run(arguments);
    }
    if (mentions(result, "Unresolved extern")) {
      arguments.emplace_back(program.name() == "nvcc" ? "-rdc=true" : "--compile-only");
      result = program.run(arguments);
    }
    if (result.exit_code != 0) explain_failure(program, arguments, result);
    if (!fs::exists(cubin_) || !cuda::read_cubin(read_file(cubin_, most_cubin_bytes)))
      program.report_broken("it wrote no cubin");
    module_->marked = std::string();
    return {.cubin = cubin_, .ptx = module_};
  }

  // Throws InputError with what ptxas said of the PTX as it is.
  [[noreturn]] void refuse(const ProcessResult& result) const {
    const std::vector<std::string> ptx_lines = split(ptx_, '\n');
    std::vector<std::string> message;
    for (const std::string& line : split(result.errors + result.output, '\n'))
      message.push_back(in_users_terms(line, ptx_lines));
    throw InputError({file_.string()},
                     "ptxas failed:\n" + cuda::with_file_renamed(joined(message, "\n"), input_, file_));
  }

 private:
  // The marked text has other lines than the PTX, so the message comes from assembling that as it is.
  [[noreturn]] void explain_failure(const cuda::ToolkitProgram& program, const std::vector<std::string>& arguments,
                                    const ProcessResult& of_marked) const {
    replace_file(input_, ptx_);
    const ProcessResult result = program.run(arguments);
    if (result.exit_code == 0) {
      throw InputError({file_.string()},
                       formatted("its instructions cannot be followed through ptxas; verify its cubin instead: {}",
                                 cuda::with_file_renamed(of_marked.errors, input_, "its marked copy")));
    }
    refuse(result);
  }

  // ptxas /tmp/0.ptx, line 33; error   : Unknown modifier '.cq'
  [[nodiscard]] std::string in_users_terms(const std::string& line, const std::vector<std::string>& ptx_lines) const {
    const std::string opening = input_ + ", line ";
    const std::size_t at = line.find(opening);
    const std::size_t end = line.find(';', at);
    if (end == std::string::npos) return line;
    const std::size_t number = std::strtoul(&line[at + opening.size()], nullptr, 10);
    SourceLine place{file_.string(), is_generated_ ? 0 : number};
    if (const auto next = module_->written_at.upper_bound(number); is_generated_ && next != module_->written_at.begin())
      place = std::prev(next)->second;
    constexpr std::size_t most_quoted = 200;
    const bool has_text = number > 0 && number <= ptx_lines.size() && !ptx_lines[number - 1].empty();
    return formatted("{}:{}{}", place.line > 0 ? place.text() : file_.filename().string(), line.substr(end + 1),
                     has_text ? "\n  " + ptx_lines[number - 1].substr(0, most_quoted) : "");
  }

  std::string ptx_;
  fs::path file_;
  bool is_generated_;
  std::string input_;
  std::string cubin_;
  std::shared_ptr<PtxModule> module_;
};

// nvcc's message, less the lines that only say that the user's file was included.
std::string without_wrapper(const ProcessResult& result, const std::string& wrapper, const fs::path& file) {
  std::string message = result.errors + result.output;
  for (std::size_t at = 0; (at = message.find("from " + wrapper)) != std::string::npos;) {
    const std::size_t start = message.rfind('\n', at) + 1;
    const std::size_t end = std::min(message.find('\n', at), message.size() - 1) + 1;
    message.erase(start, end - start);
  }
  return cuda::with_file_renamed(message, wrapper, file);
}

}  // namespace

// nvcc is never told the file's name, which it would hand to a shell, and whose ending it may not take for CUDA.
CodeUnit compile_source_file(const fs::path& file, const std::string& arch, const std::vector<std::string>& nvcc_flags,
                             const fs::path& stem) {
  const std::string path = fs::absolute(file);
  if (path.find_first_of("\"\n") != std::string::npos)
    throw InputError({file.string()}, "nvcc cannot take a path with a quote or a line break in it");
  if (read_file(file, most_source_bytes).find('\0') != std::string::npos)
    throw InputError({file.string()}, "it has zero bytes, as UTF-16 does; nvcc reads source in UTF-8");
  check_nvcc_flags(nvcc_flags);

  const cuda::ToolkitProgram nvcc = cuda::ToolkitProgram::nvcc();
  const std::string wrapper = stem.string() + ".cu";
  const std::string ptx = stem.string() + ".ptx";
  replace_file(wrapper, formatted("#include \"{}\"\n", path));
  std::vector<std::string> arguments = nvcc_flags;
  arguments.insert(arguments.end(), {"-arch", arch, "-lineinfo", "-ptx", "-o", ptx, wrapper});
  const ProcessResult result = nvcc.run(arguments);
  // nvcc has ptxas check the PTX that it has written.
  if (result.exit_code != 0 && !mentions(result, ptx + ", line ")) {
    const std::string message = without_wrapper(result, wrapper, file);
    // It relies on the host's compiler, and on programs of its own.
    constexpr std::array lacks{"host compiler", "unsupported GNU version", ": not found", ": command not found"};
    if (std::any_of(lacks.begin(), lacks.end(), [&](const char* words) { return mentions(result, words); }))
      nvcc.report_broken(message);
    throw InputError({file.string()}, "nvcc failed:\n" + message);
  }

  PtxAssembler assembler(fs::exists(ptx) ? read_file(ptx, most_ptx_bytes) : "", file, true, stem);
  if (assembler.target().empty()) nvcc.report_broken("it wrote no PTX");
  if (result.exit_code != 0) assembler.refuse(result);
  arguments = nvcc_flags;
  arguments.emplace_back("-cubin");
  return assembler.assemble(nvcc, arguments, arch);
}

CodeUnit assemble_ptx_file(const fs::path& file, const std::string& arch, const std::vector<std::string>& nvcc_flags,
                           const fs::path& stem) {
  std::string ptx = as_utf8(read_file(file, most_ptx_bytes));
  // NVRTC ends its PTX with a zero byte, which is often saved with it.
  ptx.erase(ptx.find_last_not_of('\0') + 1);
  if (ptx.find('\0') != std::string::npos) throw InputError({file.string()}, "this is no PTX: it is not text");
  PtxAssembler assembler(std::move(ptx), file, false, stem);
  if (assembler.target().empty()) throw InputError({file.string()}, "this is no PTX: it has no .target");

  check_nvcc_flags(nvcc_flags);
  std::vector<std::string> arguments = assembler_flags_in(nvcc_flags);
  if (arguments.empty()) return assembler.assemble(cuda::ToolkitProgram::ptxas(), {}, arch);
  arguments.emplace_back("-cubin");
  return assembler.assemble(cuda::ToolkitProgram::nvcc(), arguments, arch);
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

}  // namespace cacheprobe::code
