#include "code/inputs/unpack.h"

#include <elf.h>

#include "code/inputs/archive.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "cuda/cubin.h"
#include "cuda/tool.h"

namespace cacheprobe::code {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view fatbin_magic = "\x50\xed\x55\xba";

// Takes the fatbins of an object, a program or a library apart with cuobjdump.
class FatbinReader {
 public:
  FatbinReader(const fs::path& file, std::string label, fs::path folder)
      : label_(std::move(label)), folder_(std::move(folder)), input_(folder_ / "input") {
    fs::create_directories(folder_);
    fs::create_symlink(fs::absolute(file), input_);
    // Relocatable code is passed over beside other code, which is right only once it has been linked.
    const std::string head = first_bytes_of(file);
    if (head.starts_with(ELFMAG) && head.size() > EI_NIDENT && head[EI_NIDENT] == ET_REL) selection_ = "-all";
  }

  CodePart read() {
    CodePart part{.name = label_, .units = extracted(cubin_names())};
    bool has_ptx = false;
    bool has_lto_ir = false;
    // The PTX of a large library would fill the memory.
    const ProcessResult listing =
        in_shell(R"("$1" $2 -ptx input | grep -aE '^(Fatbin |ptxasOptions|(\.[a-z]+\s+)*\.entry\s)')");
    if (listing.errors.find("fatal") != std::string::npos) refuse(listing);
    for (const std::string& line : split(listing.output, '\n')) {
      has_ptx = has_ptx || line.starts_with("Fatbin ptx");
      has_lto_ir = has_lto_ir || line.starts_with("Fatbin nvvm");
      part.is_relocatable = part.is_relocatable || line.find("--compile-only") != std::string::npos;
      constexpr std::string_view keyword = ".entry";
      if (!line.starts_with('.')) continue;
      const std::string_view rest = trimmed(std::string_view(line).substr(line.find(keyword) + keyword.size()));
      part.ptx_kernels.emplace(rest.substr(0, rest.find_first_of(" \t(")));
    }
    if (part.units.empty() && !has_ptx && has_lto_ir)
      part.unreadable = "it holds only code for link-time optimisation; verify what the linker makes of it";
    if (part.units.empty()) cuobjdump_.check_identity();
    return part;
  }

 private:
  [[noreturn]] void refuse(const ProcessResult& result) const {
    throw InputError({label_}, "cuobjdump failed: " + cuda::with_file_renamed(result.errors, input_, label_));
  }

  // Runs the script in the folder, with cuobjdump as $1 and its choice of fatbins as $2.
  [[nodiscard]] ProcessResult in_shell(const std::string& script) const {
    return run_process({"/bin/sh", "-c", R"(cd "$0" && )" + script, folder_, cuobjdump_.path(), selection_});
  }

  // The names under which cuobjdump would write the cubins.
  [[nodiscard]] std::vector<std::string> cubin_names() const {
    std::vector<std::string> arguments{"-lelf", input_};
    if (!selection_.empty()) arguments.push_back(selection_);
    const ProcessResult result = cuobjdump_.run(arguments);
    if (result.exit_code != 0 && result.errors.find("does not contain device code") == std::string::npos)
      refuse(result);
    std::vector<std::string> names;
    for (const std::string& line : split(result.output, '\n')) {
      const std::size_t colon = line.find(": ");
      if (line.starts_with("ELF file") && colon != std::string::npos) names.push_back(line.substr(colon + 2));
    }
    return names;
  }

  // cuobjdump names a cubin after its source file, so two can have one name, and the later would replace the earlier.
  // Such a name is made a link to a pipe, in which they follow one another.
  [[nodiscard]] std::vector<CodeUnit> extracted(const std::vector<std::string>& names) const {
    if (names.empty()) return {};
    std::map<std::string, int> uses;
    for (const std::string& name : names) {
      if (name.find('/') != std::string::npos) throw InputError({label_}, "it has a cubin with a folder in its name");
      if (++uses[name] == 2) fs::create_symlink("/dev/fd/3", folder_ / name);
    }
    const ProcessResult piped = in_shell(R"("$1" $2 -xelf all input 3>&1 >/dev/null | cat)");

    std::vector<CodeUnit> units;
    std::string_view rest = piped.output;
    for (const std::string& name : names) {
      const fs::path cubin = folder_ / (uses[name] > 1 ? std::to_string(units.size()) : name);
      const std::uint64_t bytes = uses[name] > 1 ? cuda::read_cubin(rest).value_or(cuda::CubinFacts()).bytes : 0;
      if (bytes > 0 && bytes <= rest.size()) {
        replace_file(cubin, rest.substr(0, static_cast<std::size_t>(bytes)));
        rest.remove_prefix(std::min(rest.find(ELFMAG, static_cast<std::size_t>(bytes)), rest.size()));
      }
      if (!fs::exists(cubin)) {
        cuobjdump_.check_identity();
        throw InputError({label_}, formatted("cuobjdump did not write its {}: {}", name, trimmed(piped.errors)));
      }
      units.push_back({.cubin = cubin});
    }
    return units;
  }

  cuda::ToolkitProgram cuobjdump_ = cuda::ToolkitProgram::cuobjdump();
  std::string label_;
  fs::path folder_;
  fs::path input_;
  std::string selection_;
};

// Why a member that is not handed to cuobjdump may hold kernels all the same; empty if it holds none.
std::string hidden_code_in(std::string_view content) {
  const auto has = [&](std::string_view text) { return content.find(text) != std::string_view::npos; };
  if (has("__cudaRegister") && (has(".gnu.lto_") || content.starts_with("BC\xc0\xde")))
    return "it was built with -flto, which hides its code for a GPU; verify what the linker makes of it";
  if (!content.starts_with(ELFMAG) && has(".target") && has(".entry"))
    return "it is PTX and no machine code; verify it as a file of its own";
  return "";
}

struct PendingBinary {
  fs::path file;
  std::string label;
};

}  // namespace

bool is_binary_code(std::string_view first_bytes) {
  return first_bytes.starts_with(ELFMAG) || first_bytes.starts_with(fatbin_magic) || is_archive(first_bytes);
}

std::string first_bytes_of(const fs::path& file) try {
  return fs::is_regular_file(file) ? read_start(file, 65536) : "";
} catch (const std::system_error&) {
  return "";
}

// cuobjdump reads archives too, but passes over members that are cubins or archives themselves, and says nothing.
std::vector<CodePart> unpack_binary(const fs::path& file, const fs::path& folder) {
  constexpr std::size_t most_archives = 100;
  std::size_t archives = 0;
  std::vector<CodePart> parts;
  std::vector<PendingBinary> binaries{{.file = fs::absolute(file), .label = file.filename()}};
  for (std::size_t i = 0; i < binaries.size(); ++i) {
    const PendingBinary binary = binaries[i];
    const std::string head = first_bytes_of(binary.file);
    const auto add_member = [&](const std::string& name, const std::string& content) {
      const std::string label = formatted("{}({})", binary.label, name);
      if (content.find(fatbin_magic) != std::string::npos || is_archive(content) || cuda::read_cubin(content)) {
        binaries.push_back({.file = folder / formatted("member-{}", binaries.size()), .label = label});
        replace_file(binaries.back().file, content);
      } else if (const std::string reason = hidden_code_in(content); !reason.empty()) {
        parts.push_back({.name = label, .unreadable = reason});
      }
    };
    if (is_archive(head)) {
      if (++archives > most_archives)
        throw InputError({file.string()}, formatted("the limit for archives within one another is {}", most_archives));
      for_each_member(binary.file, binary.label, add_member);
    } else if (cuda::read_cubin(head)) {
      parts.push_back({.name = binary.label, .units = {{.cubin = binary.file}}});
    } else {
      parts.push_back(FatbinReader(binary.file, binary.label, folder / std::to_string(i)).read());
    }
  }
  return parts;
}

}  // namespace cacheprobe::code
