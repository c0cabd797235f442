// From the command line to a command, and to the configs that it reads.
#include <map>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/process.h"
#include "core/target/catalogue.h"
#include "run/profilers/relaunch.h"
#include "run/selftest/known_answers.h"

namespace cacheprobe::app {
namespace {

// Where the shipped configs are, from an installed program and from one in a build folder.
constexpr std::array shipped_folders{CACHEPROBE_DATA_FROM_PROGRAM "/configs", "../configs"};

// `policies` and `configs/policies.toml` stand for the config that came with the program, where there is no such file.
std::string shipped_or_own(const std::string& input) {
  namespace fs = std::filesystem;
  const bool has_folder = input.starts_with("configs/");
  if (fs::exists(status_of(input)) || input.starts_with('/') || (!has_folder && fs::path(input).has_extension()))
    return input;
  const fs::path name = fs::path(has_folder ? input.substr(input.find('/') + 1) : input).replace_extension(".toml");
  for (const char* from_program : shipped_folders) {
    const fs::path file = (own_program().parent_path() / from_program / name).lexically_normal();
    if (!fs::is_regular_file(status_of(file))) continue;
    print_message("using " + file.string());
    return file;
  }
  return input;
}

}  // namespace

std::vector<std::string> shipped_known_answers(const Target& target) {
  for (const char* from_program : shipped_folders) {
    const std::filesystem::path folder = (own_program().parent_path() / from_program).lexically_normal();
    if (std::filesystem::exists(status_of(folder / run::known_answers_list)))
      return run::known_answer_files(folder, target);
  }
  throw Unavailable(
      "the known answers did not come with this copy of the program; for a board, make them on a PC with `cacheprobe "
      "bundle selftest --target BOARD -o DIR`, and run `cacheprobe selftest DIR`");
}

std::vector<Config> with_overrides(std::vector<Config> configs, const Arguments& given) {
  for (Config& config : configs) {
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

std::vector<Config> load_configs(const Arguments& given) {
  return with_overrides(transformed(given.inputs, experiment::load_config), given);
}

Config only_config(const Arguments& given) {
  if (given.inputs.size() > 1) throw InputError(given.command + " takes one config");
  return load_configs(given).front();
}

Target planned_target(const Arguments& given) {
  return given.arch.empty() ? run::local_target() : reference_target(parse_arch(given.arch));
}

int carry_out_command(Arguments given) {
  using Commands = std::map<std::string, int (*)(const Arguments&)>;
  // These check that their outputs may be replaced once they have read their configs.
  static const Commands of_configs{{"run", run_command},       {"verify", verify_command}, {"tune", tune_command},
                                   {"bundle", bundle_command}, {"export", export_command}, {"dump", dump_command}};
  static const Commands others{{"import", import_command},     {"init", init_command},
                               {"report", report_command},     {"compare", compare_command},
                               {"doctor", doctor_command},     {"targets", targets_command},
                               {"policies", policies_command}, {"characterize", characterize_command},
                               {"selftest", selftest_command}};
  static const Commands of_programs{
      {"profile", profile_command}, {"tune", profile_command}, {"capture", capture_command}, {"apply", apply_command}};
  const bool reads_configs = of_configs.contains(given.command) && given.program.empty();
  if (reads_configs) given.inputs = transformed(given.inputs, shipped_or_own);
  // The copy of the program that a profiler starts writes no output.
  if (!environment_variable(run::launches_variable).empty()) given.json = given.csv = given.html = given.junit = "";
  route_and_check_outputs(given);
  // `init` replaces no file of any kind.
  if (!reads_configs && given.command != "init") check_outputs_replaceable(given, {});
  return (reads_configs ? of_configs : (given.program.empty() ? others : of_programs)).at(given.command)(given);
}

}  // namespace cacheprobe::app
