#include "cuda/assemble.h"

#include "core/support/files.h"
#include "core/support/text.h"
#include "cuda/cubin.h"

namespace cacheprobe::cuda {

Assembly assemble(const std::string& ptx, const ToolkitProgram& assembler, const AssemblerOptions& options,
                  const DiskCache& cache) {
  const bool is_nvcc = assembler.name() == "nvcc";
  std::vector<std::string> arguments = options.flags;
  arguments.insert(arguments.end(), {"-arch", options.arch});
  if (is_nvcc) arguments.emplace_back("-cubin");
  const std::string command = joined(arguments, {"\0", 1});
  // A key must hold all that decides the cubin. It cannot hold a file of options, nor the ptxas and the variables of
  // the environment that nvcc goes by.
  const bool has_key =
      !is_nvcc && command.find("-optf") == std::string::npos && command.find("-options-file") == std::string::npos;
  const std::string key =
      formatted("ptxas {} {} {}\n{}", file_identity(assembler.path()), command.size(), command, ptx);
  if (std::optional<std::string> cubin = has_key ? cache.find(key) : std::nullopt) return {.cubin = std::move(cubin)};

  const TemporaryFolder folder;
  const std::string input = folder.path() / "probe.ptx";
  const std::string output = folder.path() / "probe.cubin";
  replace_file(input, ptx);
  arguments.insert(arguments.end(), {"-o", output, input});
  const ProcessResult result = assembler.run(arguments);
  Assembly assembly{.cubin = {}, .log = with_file_renamed(result.errors + result.output, input, options.name)};
  if (result.exit_code != 0) return assembly;
  assembly.cubin = std::filesystem::exists(output) ? read_file(output) : "";
  if (!read_cubin(*assembly.cubin)) assembler.report_broken("it wrote no cubin");
  if (has_key && assembly.log.empty()) cache.store(key, *assembly.cubin);  // An entry would lose any warning.
  return assembly;
}

}  // namespace cacheprobe::cuda
