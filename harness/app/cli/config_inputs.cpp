#include "app/cli/commands.h"

#include "app/cli/outputs.h"
#include "core/target/catalogue.h"

namespace cacheprobe::app {

std::vector<experiment::Config> with_overrides(std::vector<experiment::Config> configs, const Arguments& given) {
  for (experiment::Config& config : configs) {
    for (const std::string& argument : given.overrides) experiment::add_override(config, argument);
    // --arch describes the local GPU, so it takes the place of the targets that a config names.
    const bool names_arch = !given.arch.empty() || !given.archs.empty();
    const std::string target = names_arch ? local_target_name : given.target;
    const Location where{names_arch ? "--arch" : "--target"};
    if (!target.empty()) config.overrides.push_back({"target", {Literal{target, where}}, where});
  }
  check_outputs_replaceable(given, configs);
  return configs;
}

std::vector<experiment::Config> load_configs(const Arguments& given) {
  std::vector<experiment::Config> configs;
  for (const std::string& path : given.inputs) configs.push_back(experiment::load_config(path));
  return with_overrides(std::move(configs), given);
}

experiment::Config only_config(const Arguments& given) {
  if (given.inputs.size() > 1) throw InputError(given.command + " takes one config");
  return load_configs(given).front();
}

}  // namespace cacheprobe::app
