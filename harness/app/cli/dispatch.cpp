#include <iostream>

#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "app/cli/output_kinds.h"
#include "app/cli/outputs.h"
#include "app/cli/recovery.h"
#include "code/audit/inspect.h"
#include "code/inputs/inputs.h"
#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/printable.h"
#include "core/support/process.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/streams/export/export.h"
#include "experiment/sweep/named_files.h"
#include "results/compare/compare.h"
#include "results/report/imported.h"
#include "results/report/json_reader.h"
#include "run/bundle/jit_toolchain.h"
#include "run/bundle/make.h"
#include "run/pipeline/planning.h"
#include "run/profilers/relaunch.h"
#include "run/tune/tune.h"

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

std::vector<experiment::Config> with_overrides(std::vector<experiment::Config> configs, const Arguments& given) {
  for (experiment::Config& config : configs) {
    for (const std::string& argument : given.overrides) experiment::add_override(config, argument);
    // --arch describes the local GPU, so it takes the place of the targets that a config names.
    const bool names_arch = !given.arch.empty() || !given.archs.empty();
    const std::string target = names_arch ? local_target_name : given.target;
    const Location where{names_arch ? "--arch" : "--target"};
    if (!target.empty()) config.overrides.push_back({"target", {Literal{target, where}}, where});
    for (const std::filesystem::path& file : experiment::files_named_by(config)) check_outputs_spare(file, given);
  }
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

std::optional<int> arch_of(const Arguments& given) {
  return given.arch.empty() ? std::nullopt : std::optional(parse_arch(given.arch));
}

run::RunOptions run_options(const Arguments& given) {
  run::RunOptions options;
  options.predict = given.predict;
  options.backend = named<run::Backend>(given.backend).value();
  options.counters = named<run::Counters>(given.counters).value();
  if (given.device >= 0) options.device = given.device;
  options.progress = progress_on_standard_error();
  return options;
}

int run_command(const Arguments& given) {
  run::RunOptions options = run_options(given);
  std::vector<experiment::Config> configs;
  if (std::any_of(given.inputs.begin(), given.inputs.end(),
                  [](const std::string& path) { return std::filesystem::is_directory(path); })) {
    if (given.inputs.size() > 1) throw InputError("a bundle runs by itself; put the other configs in it");
    const std::filesystem::path folder = given.inputs.front();
    const run::Manifest manifest = run::load_manifest(folder);
    configs = with_overrides(run::configs_of(manifest, folder), given);
    options.toolchain =
        std::make_shared<run::JitToolchain>(manifest, folder, options.device.value_or(0), options.cache);
  } else {
    configs = load_configs(given);
  }
  if (const std::string list = environment_variable(run::launches_variable); !list.empty()) {
    run::relaunch_configs(configs, options, read_file(list));
    return 0;
  }
  return run_with_recovery(configs, options, given);
}

code::InspectRequest inspect_request(const Arguments& given) {
  code::InspectRequest request{
      {given.inputs.begin(), given.inputs.end()}, given.archs, given.kernels, given.nvcc_flags};
  for (const std::string& folder : given.includes) request.nvcc_flags.push_back("-I" + folder);
  for (const std::string& macro : given.defines) request.nvcc_flags.push_back("-D" + macro);
  for (const std::string& text : given.required) request.required.emplace_back(text);
  for (const std::string& text : given.forbidden) request.forbidden.emplace_back(text);
  for (const std::string& word : given.allowed) {
    const std::optional<Verdict> verdict = named<Verdict>(lowercase(word));
    if (!verdict || *verdict == Verdict::unchecked)
      throw InputError(
          formatted("--allow: `{}`: {}", word,
                    suggestion(word, {"modifier_lost", "hoisted", "merged", "narrowed", "removed", "invalid_hint"})));
    request.allowed.push_back(*verdict);
  }
  request.progress = progress_on_standard_error();
  return request;
}

int verify_command(const Arguments& given) {
  const code::InspectRequest request = inspect_request(given);
  const auto code = std::find_if(given.inputs.begin(), given.inputs.end(), code::is_code);
  const bool asks_of_code = request.kernels.size() + request.required.size() + request.forbidden.size() +
                                request.allowed.size() + request.nvcc_flags.size() >
                            0;
  if (code != given.inputs.end() || asks_of_code) {
    for (const std::string& input : given.inputs) {
      if (!std::filesystem::exists(input)) throw InputError({input}, "there is no such file");
      if (!code::is_code(input))
        throw InputError({input},
                         "this is not CUDA source, PTX or a binary; verify configs by themselves, and with none of the "
                         "options for code");
    }
    if (!given.overrides.empty()) throw InputError("--set is for configs, and " + *code + " is code");
    return deliver(code::inspect_code(request), given);
  }
  std::vector<int> archs;
  for (const std::string& arch : given.archs) archs.push_back(parse_arch(arch));
  return deliver(run::verify_configs(load_configs(given), archs, cuda::DiskCache::standard()), given);
}

int bundle_command(const Arguments& given) {
  const run::BundleRequest request{.inputs = {given.inputs.begin(), given.inputs.end()},
                                   .overrides = given.overrides,
                                   .target = given.target,
                                   .folder = given.output,
                                   .force = given.force};
  const run::MadeBundle made = run::make_bundle(request, cuda::DiskCache::standard());
  for (const std::filesystem::path& copy : made.kept)
    print_message("a file that may have been edited in the bundle is kept as " + copy.string());
  const int code = deliver(made.audit, given);
  print_message(formatted("wrote {}; on the board: cacheprobe run {}", given.output, shell_quoted(given.output)));
  return code;
}

int tune_command(const Arguments& given) {
  if (given.counters == "ncu" || given.counters == "nvprof")
    throw InputError("--counters " + given.counters + " is for `run` alone");
  return deliver(run::tune_config(only_config(given), run_options(given)), given);
}

int import_command(const Arguments& given) {
  const results::ImportResult result = results::import_file(given.inputs.front());
  return deliver(result.run, given, [&] { return results::import_report(result, use_colour()); });
}

// It succeeds in making its report, whatever that says.
int report_command(const Arguments& given) {
  const bool writes = !(given.csv + given.html + given.junit).empty();
  const int code =
      deliver(results::load_result(given.inputs.front()), given, writes ? [] { return std::string(); } : TextMaker());
  return given.strict && code != 0 ? 1 : 0;
}

int compare_command(const Arguments& given) {
  const results::Comparison comparison =
      results::compare_results(results::load_result(given.inputs[0]), results::load_result(given.inputs[1]),
                               given.tolerance_percent / 100, use_colour());
  std::cout << comparison.text;
  return comparison.worst >= (given.strict ? results::Drift::unchecked : results::Drift::worse) ? 1 : 0;
}

int export_command(const Arguments& given) {
  const std::optional<int> arch = arch_of(given);
  const bool prints = given.output == "-";
  const std::string name =
      prints || is_stream(given.output) ? "probe.cu" : std::filesystem::path(given.output).filename();
  const experiment::Plan plan =
      run::compiled_plan(only_config(given), arch ? reference_target(*arch) : run::local_target(),
                         run::LocalToolchain(cuda::DiskCache::standard()));
  const std::optional<std::size_t> point = given.point > 0 ? std::optional(given.point) : std::nullopt;
  const std::string text = with_digest(experiment::export_point(plan, point, name), OutputKind::program);
  if (prints) std::cout << text;
  if (!prints) deliver_source(text, given);
  return 0;
}

int printing_command(const Arguments& given) {
  const int device = std::max(0, given.device);
  if (given.command == "doctor") std::cout << doctor_text(device, use_colour());
  if (given.command == "targets") std::cout << targets_text(use_colour());
  if (given.command == "policies")
    std::cout << policies_text(arch_of(given).value_or(load_target(default_target).arch), use_colour());
  if (given.command == "characterize") {
    const std::string text = with_digest(characterize_text(device, progress_on_standard_error()), OutputKind::target);
    if (given.output != "-") deliver_source(text, given);
    std::cout << text;
  }
  for (const experiment::Config& config : load_configs(given))
    std::cout << printable(dump_text(config, named<Stage>(given.stage).value(), arch_of(given)));
  return 0;
}

}  // namespace

int carry_out_command(Arguments given) {
  static const std::map<std::string, int (*)(const Arguments&)> commands{
      {"run", run_command},       {"verify", verify_command}, {"bundle", bundle_command},   {"tune", tune_command},
      {"import", import_command}, {"report", report_command}, {"compare", compare_command}, {"export", export_command}};
  if (!contains(std::array{"import", "report", "compare"}, given.command)) {
    for (std::string& input : given.inputs) input = shipped_or_own(input);
  }
  // The copy of the program that a profiler starts writes no output.
  if (environment_variable(run::launches_variable).empty()) {
    route_outputs(given);
    check_outputs(given);
  }
  return (commands.contains(given.command) ? commands.at(given.command) : printing_command)(given);
}

}  // namespace cacheprobe::app
