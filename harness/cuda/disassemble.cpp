#include "cuda/disassemble.h"

#include <system_error>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/process.h"
#include "core/support/text.h"
#include "cuda/toolkit.h"

namespace cacheprobe::cuda {

std::filesystem::path find_nvdisasm() {
  return find_toolkit_file("CACHEPROBE_NVDISASM", {"nvdisasm"}, cuda_package("cuda-nvdisasm"));
}

std::string disassemble(const std::string& cubin, int arch, const DiskCache& cache,
                        std::filesystem::path nvdisasm) try {
  if (nvdisasm.empty()) nvdisasm = find_nvdisasm();
  // The analysis of data flow only labels indirect branches. Before sm_70 that is how a warp comes together again.
  std::vector<std::string> command{nvdisasm};
  if (arch >= 70) command.emplace_back("--no-dataflow");
  const std::string key = formatted("{} {}\n", file_identity(nvdisasm), command.back()) + cubin;
  if (std::optional<std::string> listing = cache.find(key)) return std::move(*listing);

  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "probe.cubin";
  replace_file(file, cubin);
  command.push_back(file);
  ProcessResult result = run_process(command);
  if (result.exit_code != 0) {
    throw Unavailable(formatted("nvdisasm ({}) failed with exit code {}; it must be as new as NVRTC: {}",
                                nvdisasm.string(), result.exit_code, trimmed(result.errors)));
  }
  if (result.output.find(".text.") == std::string::npos)
    throw Unavailable(formatted("{} does not work as nvdisasm: it printed no machine code", nvdisasm.string()));
  cache.store(key, result.output);
  return std::move(result.output);
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe::cuda
