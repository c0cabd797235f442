#include "cuda/disassemble.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"

namespace cacheprobe::cuda {

std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                        const std::filesystem::path& nvdisasm) try {
  const std::string program = nvdisasm.empty() ? find_nvdisasm() : nvdisasm;
  // The analysis of data flow only labels indirect branches. Before sm_70 a warp reconverges by those.
  std::vector<std::string> command{program};
  if (arch >= 70) command.emplace_back("--no-dataflow");
  const std::string key = formatted("{} {}\n", file_identity(program), command.back()) + cubin;
  return cache.find_or_make(key, [&] {
    const TemporaryFolder folder;
    replace_file(command.emplace_back(folder.path() / "probe.cubin"), cubin);
    ProcessResult result = run_process(command);
    if (result.exit_code != 0) {
      throw Unavailable(formatted("nvdisasm ({}) failed with exit code {}; it must be as new as NVRTC: {}", program,
                                  result.exit_code, trimmed(result.errors)));
    }
    if (result.output.find(".text.") == std::string::npos)
      throw Unavailable(formatted("{} does not work as nvdisasm: it printed no machine code", program));
    return std::move(result.output);
  });
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe::cuda
