#include "cuda/disassemble.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace cacheprobe::cuda {

ProcessResult run_nvdisasm(const ToolkitProgram& nvdisasm, const std::filesystem::path& cubin, ListingKind kind) {
  if (kind == ListingKind::source_lines) return nvdisasm.run({"--print-code", "--print-line-info-inline", cubin});
  return kind == ListingKind::all_sections_fast ? nvdisasm.run({"--no-dataflow", cubin}) : nvdisasm.run({cubin});
}

std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                        const std::filesystem::path& nvdisasm) try {
  const ToolkitProgram program = nvdisasm.empty() ? ToolkitProgram::nvdisasm() : ToolkitProgram("nvdisasm", nvdisasm);
  // Before sm_70 a warp reconverges by indirect branches, so their labels are needed.
  const ListingKind kind = arch >= 70 ? ListingKind::all_sections_fast : ListingKind::all_sections;
  const std::string key = formatted("nvdisasm {} {}\n", file_identity(program.path()), static_cast<int>(kind)) + cubin;
  return cache.find_or_make(key, [&] {
    const TemporaryFolder folder;
    replace_file(folder.path() / "probe.cubin", cubin);
    ProcessResult result = run_nvdisasm(program, folder.path() / "probe.cubin", kind);
    if (result.exit_code != 0) {
      throw Unavailable(formatted("nvdisasm ({}) failed with exit code {}; it must be as new as NVRTC: {}",
                                  program.path(), result.exit_code, trimmed(result.errors)));
    }
    if (result.output.find(".text.") == std::string::npos)
      throw Unavailable(formatted("{} does not work as nvdisasm: it printed no machine code", program.path()));
    return std::move(result.output);
  });
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe::cuda
