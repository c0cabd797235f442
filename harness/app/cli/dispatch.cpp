#include <iostream>
#include <map>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "core/support/files.h"
#include "core/support/process.h"
#include "core/target/catalogue.h"
#include "run/profilers/relaunch.h"

namespace cacheprobe::app {
namespace {

// `policies` and `configs/policies.toml` stand for the config that came with the program, where there is no such file.
std::string shipped_or_own(const std::string& input) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool has_folder = input.starts_with("configs/");
  if (fs::exists(input, ignored) || input.starts_with('/') || (!has_folder && fs::path(input).has_extension()))
    return input;
  const fs::path name = fs::path(has_folder ? input.substr(input.find('/') + 1) : input).replace_extension(".toml");
  for (const char* from_program : {CACHEPROBE_INSTALLED_CONFIGS, "../configs"}) {
    const fs::path file = (own_program().parent_path() / from_program / name).lexically_normal();
    if (!fs::is_regular_file(file, ignored)) continue;
    print_message("using " + file.string());
    return file;
  }
  return input;
}

int other_command(const Arguments& given) {
  check_outputs_replaceable(given, {});
  if (given.command == "import") return import_command(given);
  if (given.command == "report") return report_command(given);
  if (given.command == "compare") return compare_command(given);
  if (given.command == "characterize") return characterize_command(given);
  if (given.command == "doctor") std::cout << doctor_text(std::max(0, given.device), use_colour());
  if (given.command == "targets") std::cout << targets_text(use_colour());
  if (given.command == "policies")
    std::cout << policies_text(given.parsed_arch().value_or(load_target(default_target).arch), use_colour());
  return 0;
}

}  // namespace

int carry_out_command(Arguments given) {
  // These check that their outputs may be replaced once they have read their configs.
  static const std::map<std::string, int (*)(const Arguments&)> config_commands{
      {"run", run_command},       {"verify", verify_command}, {"tune", tune_command},
      {"bundle", bundle_command}, {"export", export_command}, {"dump", dump_command}};
  const auto* config_command = find_mapped(config_commands, given.command);
  if (config_command != nullptr) {
    for (std::string& input : given.inputs) input = shipped_or_own(input);
  }
  // The copy of the program that a profiler starts writes no output.
  if (!environment_variable(run::launches_variable).empty()) given.json = given.csv = given.html = given.junit = "";
  route_outputs(given);
  check_output_paths(given);
  return config_command != nullptr ? (*config_command)(given) : other_command(given);
}

}  // namespace cacheprobe::app
