// The commands that use a GPU.
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/output_kinds.h"
#include "app/cli/outputs.h"
#include "app/cli/recovery.h"
#include "core/support/files.h"
#include "run/bundle/jit_toolchain.h"
#include "run/profilers/relaunch.h"
#include "run/tune/tune.h"

namespace cacheprobe::app {
namespace {

run::RunOptions run_options(const Arguments& given) {
  run::RunOptions options;
  options.predict = given.predict;
  options.backend = named<run::Backend>(given.backend).value();
  options.counters = named<run::Counters>(given.counters).value();
  if (given.device >= 0) options.device = given.device;
  options.progress = progress_on_standard_error();
  return options;
}

}  // namespace

int run_command(const Arguments& given) {
  run::RunOptions options = run_options(given);
  std::vector<experiment::Config> configs;
  if (std::ranges::any_of(given.inputs, [](const std::string& path) { return std::filesystem::is_directory(path); })) {
    if (given.inputs.size() > 1) throw InputError("a bundle runs by itself; put the other configs in it");
    const std::filesystem::path folder = given.inputs.front();
    const run::Manifest manifest = run::load_manifest(folder);
    configs = with_overrides(run::configs_of(manifest, folder), given);
    options.toolchain =
        std::make_shared<run::JitToolchain>(manifest, folder, options.device.value_or(0), options.cache);
  } else {
    configs = load_configs(given);
  }
  // A profiler has started this copy of the program, only to make the launches that it is to count.
  if (const std::string list = environment_variable(run::launches_variable); !list.empty()) {
    run::relaunch_configs(configs, options, read_file(list));
    return 0;
  }
  return run_with_recovery(configs, options, given);
}

int tune_command(const Arguments& given) {
  if (given.counters == "ncu" || given.counters == "nvprof")
    throw InputError("--counters " + given.counters + " is for `run` alone");
  return deliver(run::tune_config(only_config(given), run_options(given)), given);
}

int characterize_command(const Arguments& given) {
  const std::string text =
      with_digest(characterize_text(std::max(0, given.device), progress_on_standard_error()), OutputKind::target);
  if (given.output != "-") deliver_source(text, given);
  std::cout << text;
  return 0;
}

}  // namespace cacheprobe::app
