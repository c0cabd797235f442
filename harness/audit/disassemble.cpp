#include "audit/disassemble.h"

#include <system_error>

#include "cuda/toolkit.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace cacheprobe {

std::filesystem::path find_nvdisasm() {
  return find_toolkit_file("CACHEPROBE_NVDISASM", {"nvdisasm"}, "cuda-nvdisasm");
}

std::string disassemble(const std::string& cubin, const DiskCache& cache) try {
  const std::filesystem::path nvdisasm = find_nvdisasm();
  const std::string option = "--no-dataflow";  // That analysis only labels indirect branches.
  const std::string key = formatted("{} {}\n", file_identity(nvdisasm), option) + cubin;
  if (std::optional<std::string> listing = cache.find(key)) return std::move(*listing);

  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "probe.cubin";
  replace_file(file, cubin);
  ProcessResult result = run_process({nvdisasm, option, file});
  if (result.exit_code != 0) {
    throw Unavailable(formatted("{} failed with exit code {} (it must be as new as NVRTC): {}", nvdisasm.string(),
                                result.exit_code, trimmed(result.errors)));
  }
  cache.store(key, result.output);
  return std::move(result.output);
} catch (const std::system_error& error) {
  throw Unavailable(error.what());
}

}  // namespace cacheprobe
