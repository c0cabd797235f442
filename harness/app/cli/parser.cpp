#include "app/cli/parser.h"

// CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <climits>
#include <iostream>
#include <sstream>

#include "app/cli/commands.h"
#include "app/cli/usage.h"
#include "core/support/printable.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"

namespace cacheprobe::app {
namespace {

template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, std::string& value, const std::string& help) {
  command.add_option(flag, value, help)
      ->transform(CLI::IsMember(all_names<Enum>(), CLI::ignore_case))
      ->capture_default_str();
}

// The option may be repeated, and takes one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                      const std::string& type, const std::string& help) {
  return command.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
}

void add_code_options(CLI::App& verify, Arguments& given) {
  add_list(verify, "--arch", given.archs, "ARCHS", "Architectures, as in sm_75,sm_90")->delimiter(',');
  for (CLI::Option* option :
       {add_list(verify, "--kernel", given.kernels, "TEXT", "Only the kernels that have this in their demangled names"),
        add_list(verify, "--require", given.required, "WORDS",
                 R"(Each kernel must have such an access: "128-bit .nc load in-loop")"),
        add_list(verify, "--forbid", given.forbidden, "WORDS",
                 R"(No kernel may have such an access: "load not-nc", "local")"),
        add_list(verify, "--allow", given.allowed, "VERDICTS",
                 R"(Verdicts that do not fail a kernel: narrowed,merged or "hoisted line:27")"),
        add_list(verify, "-I", given.includes, "DIR", "A folder of headers"),
        add_list(verify, "-D", given.defines, "MACRO", "A macro, as in N=4"),
        add_list(verify, "--nvcc", given.nvcc_flags, "FLAG", "Another flag for nvcc, as in --nvcc=-std=c++20")}) {
    option->group("For your own code");
  }
}

// An empty name is a shell variable that was not set, and would pass for no output at all.
CLI::Option* add_output(CLI::App& command, const std::string& flag, std::string& path, const std::string& help) {
  const CLI::Validator is_named([](const std::string& text) { return text.empty() ? "the name is empty" : ""; }, "");
  return command.add_option(flag, path, help)->type_name("FILE")->check(is_named);
}

void add_formats(CLI::App& command, Arguments& given) {
  if (command.get_name() != "report")
    add_output(command, "--json", given.json, "Write the results as JSON; - for standard output");
  add_output(command, "--html", given.html, "Write one page with plots, which works offline");
  add_output(command, "--csv", given.csv, "Write a row for each point");
  add_output(command, "--junit", given.junit, "Write JUnit XML, with a test for each point");
  command.add_flag("--strict", given.strict, "Exit with 1 unless every point is a pass");
}

void add_init_options(CLI::App& init, Arguments& given) {
  add_list(init, "--kernel", given.kernels, "NAME", "Which kernel, if there are several; a template with its arguments")
      ->expected(1);
  add_list(init, "-I", given.includes, "DIR", "A folder of headers");
  add_list(init, "-D", given.defines, "MACRO", "A macro, as in N=4");
  add_list(init, "--nvcc", given.nvcc_flags, "FLAG", "Another flag for nvcc, as in --nvcc=-std=c++20");
  add_output(init, "-o,--output", given.output, "The config to write; NAME.toml for NAME.cu, and - to print it");
  init.preparse_callback([&given](std::size_t /*words*/) { given.output.clear(); });
}

void add_selftest_options(CLI::App& selftest, Arguments& given) {
  selftest.add_option("bundle", given.inputs, "For a board, the folder from `bundle selftest`")->expected(0, 1);
  add_output(selftest, "--json", given.json, "The file to write; cacheprobe-selftest.json by default");
  selftest.preparse_callback([&given](std::size_t /*words*/) { given.json = "cacheprobe-selftest.json"; });
}

void define_commands(CLI::App& app, Arguments& given) {
  app.set_version_flag("--version", "cacheprobe " CACHEPROBE_VERSION);
  app.require_subcommand(0, 1);
  std::vector<std::string> exit_codes;
  for (const std::string& meaning : exit_code_meanings())
    exit_codes.push_back(formatted("{} {}", exit_codes.size(), meaning));
  app.footer(formatted("Exit codes: {}.", joined(exit_codes, "; ")));

  const auto add_command = [&](const char* name, const char* help, const char* input, const char* input_help,
                               int count = 0) {
    CLI::App* command = app.add_subcommand(name, help);
    CLI::Option* inputs = command->add_option(input, given.inputs, input_help)->required();
    if (count > 0) inputs->expected(count);
    return command;
  };
  CLI::App* init = add_command("init", "Write a first config for a kernel of your own; needs no GPU", "file",
                               "A .cu or .ptx file", 1);
  CLI::App* run = add_command("run", "Compile, audit and measure the points of configs", "config",
                              "A TOML file, or a bundle's folder");
  CLI::App* verify = add_command("verify", "Audit the SASS of configs or of your own code; needs no GPU", "config",
                                 "A TOML file; or a .cu or .ptx file, a cubin, an object, a program or a library");
  CLI::App* tune = add_command("tune", "Search for the hints that make a config, or a program's kernels, fastest",
                               "config", "A TOML file; or -- and a program with its arguments");
  tune->get_option("config")->required(false);
  CLI::App* profile = app.add_subcommand("profile", "Run a program, and measure the hit rates of its kernels' loads");
  CLI::App* capture = app.add_subcommand("capture", "Run a program, and save one launch as a config with its data");
  CLI::App* apply = add_command("apply", "Run a program with the winners of a tuning, and time its kernels", "result",
                                "From `tune --json`", 1);
  for (CLI::App* command : {profile, capture, apply})
    command->add_option("program", given.program, "After --, a program with its arguments");
  CLI::App* report =
      add_command("report", "Show a stored result, or write it as HTML, CSV or JUnit", "result", "From --json", 1);
  CLI::App* compare = add_command("compare", "Show what changed between two results, and fail on a regression",
                                  "results", "The old one and the new one, from --json", 2);
  CLI::App* exporter = add_command("export", "Write one point as a standalone CUDA program", "config", "A TOML file");
  CLI::App* importer = add_command("import", "Read the output of nvprof or Nsight Compute as a result", "file",
                                   "From nvprof --metrics or --events, or from ncu --csv", 1);
  CLI::App* bundle = add_command("bundle", "Compile configs ahead of time for a board, which runs the folder", "config",
                                 "A TOML file, a bundle's folder, or `selftest` for the known answers");
  CLI::App* dump = add_command("dump", "Print a config's plan, CUDA source, PTX or SASS", "config", "A TOML file");
  CLI::App* doctor = app.add_subcommand("doctor", "Say what works on this machine, and how to get the rest");
  CLI::App* selftest =
      app.add_subcommand("selftest", "Check the known answers on this GPU, and write one file of results");
  add_selftest_options(*selftest, given);
  CLI::App* policies = app.add_subcommand("policies", "List the cache policies and their SASS");
  app.add_subcommand("targets", "List the GPUs that the model can predict");
  CLI::App* characterize = app.add_subcommand("characterize", "Measure this GPU's caches and write a target file");
  add_command("completions", "Print the script that completes these commands in a shell", "shell", "Which shell", 1)
      ->get_option("shell")
      ->check(CLI::IsMember(std::vector<std::string>{"bash", "zsh"}));
  app.add_subcommand("man-page", "Print the manual page, for `man -l -`");

  for (CLI::App* command : {run, verify, tune, profile, bundle, dump, exporter})
    add_list(*command, "--set", given.overrides, "KEY=VALUES", "Set or sweep a key, as in a.size=1MiB,2MiB");
  for (CLI::App* command : {run, verify, tune, profile, bundle, importer, report}) add_formats(*command, given);
  for (CLI::App* command : {run, verify, tune, profile, capture, apply, bundle, report, selftest})
    command->add_flag("-v,--verbose", given.verbose, "Show every note, and the table of every function or point");
  for (CLI::App* command : {run, tune, profile, doctor, characterize, selftest})
    command->add_option("--device", given.device, "The GPU's number; the first by default")
        ->type_name("N")
        ->check(CLI::Range(0, 1023));
  for (CLI::App* command : {dump, policies, exporter, init})
    command->add_option("--arch", given.arch, "An architecture, as in sm_80")->type_name("ARCH");
  for (CLI::App* command : {run, tune, profile, selftest})
    add_choice<run::Counters>(
        *command, "--counters", given.counters,
        "auto reads the performance counters if you have permission, and otherwise times each load");
  for (CLI::App* command : {characterize, exporter})
    add_output(*command, "-o,--output", given.output, "The file to write; standard output by default");
  for (CLI::App* command : {run, verify, tune, profile, bundle, importer, report, characterize, exporter, selftest})
    command->add_flag("--force", given.force, "Let an output replace a file of another kind, or one that was edited");

  add_choice<run::Backend>(*run, "--backend", given.backend, "auto measures if there is a GPU, and otherwise predicts");
  run->add_option("--target", given.target, "Predict this GPU: a name from `targets`, or a target file")
      ->type_name("TARGET");
  run->add_flag("--predict", given.predict, "Show the model's prediction beside the measurement");
  for (CLI::App* command : {run, capture})
    command->add_flag("--trace", given.trace,
                      "Keep a trace in the capture, so that the model can predict it with no GPU");
  run->add_flag("--resume", given.resume, "Keep the finished points in the file of --json, and do the rest");
  run->add_flag("--watch", given.watch, "Run the points that changed whenever the config or one of its files is saved");
  // CLI::Range lets NaN through.
  const CLI::Validator is_a_number(
      [](const std::string& text) { return lowercase(text).find("nan") != std::string::npos ? "it is no number" : ""; },
      "");
  for (CLI::App* command : {run, tune, profile, capture}) {
    command->add_option("--time-limit", given.time_limit_s, "Give up a point if one launch takes longer")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.1, 1e6) & is_a_number);
  }
  for (CLI::App* command : {profile, tune, capture}) {
    add_list(*command, "--kernel", given.kernels, "TEXT", "Only the program's kernels that have this in their names");
    command->add_option("--launch", given.launch, "Which launch of a kernel, counted from 1")
        ->type_name("N")
        ->check(CLI::Range(1, INT_MAX));
  }
  add_output(*capture, "-o,--output", given.output, "The folder to write")->type_name("DIR")->required();
  apply->add_flag("--baseline", given.baseline, "Change no kernel, to compare with");
  bundle->add_option("--target", given.target, "The board: a name from `targets`, or a target file")
      ->type_name("TARGET");
  add_output(*bundle, "-o,--output", given.output, "The folder to write")->type_name("DIR")->required();
  compare->add_option("--tolerance", given.tolerance_percent, "By how much more than its noise a time may change")
      ->type_name("PERCENT")
      ->check(CLI::Range(0.0, 1000.0) & is_a_number)
      ->capture_default_str();
  compare->add_flag("--strict", given.strict, "Exit with 1 also where something could not be compared");
  exporter->add_option("--point", given.point, "The point's number in the table")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000));
  add_choice<Stage>(*dump, "--stage", given.stage, "What to print");
  add_code_options(*verify, given);
  add_init_options(*init, given);
}

// Where `--` stands before a program, or else the number of words. CLI11 would take a word such as [1,2] apart.
int start_of_program(const std::vector<std::string>& words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  const bool is_config = dashes != words.end() && dashes + 1 != words.end() && dashes[1].ends_with(".toml");
  const bool takes_one = words.size() > 1 && (contains(std::array{"profile", "capture", "apply"}, words[1]) ||
                                              (words[1] == "tune" && !is_config));
  return static_cast<int>((takes_one ? dashes : words.end()) - words.begin());
}

// So far `given.program` has the words that stood before any `--`.
void take_program(Arguments& given, int start) {
  if (!contains(std::array{"profile", "capture", "apply", "tune"}, given.command)) return;
  const bool is_misplaced = !given.program.empty();
  given.program.assign(given.words.begin() + std::min(start + 1, static_cast<int>(given.words.size())),
                       given.words.end());
  if (given.command != "tune" && (is_misplaced || given.program.empty()))
    throw InputError(formatted("{} needs -- and then the program, as in: -- ./app --size 4", given.command));
  if (given.command == "tune" && given.inputs.empty() == given.program.empty())
    throw InputError("tune takes either a config, or -- and then a program");
  if (given.program.empty() && (!given.kernels.empty() || given.launch > 0))
    throw InputError("--kernel and --launch pick among a program's launches; a config has kernel.name");
}

// CLI11 puts what its validators take after the type's name, as in "TEXT:{auto,gpu,model}".
OptionUsage option_usage(const CLI::Option& option) {
  OptionUsage usage{.flags = {}, .value = {}, .help = option.get_description()};
  for (const std::string& name : option.get_snames()) usage.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) usage.flags.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return usage;
  const std::string type = option.get_type_name();
  usage.value = usage.flags.empty() ? option.get_name() : type.substr(0, type.find(':'));
  if (const std::size_t open = type.find('{'); open != std::string::npos)
    usage.choices = split(type.substr(open + 1, type.find('}') - open - 1), ',');
  usage.default_value = option.get_default_str();
  usage.repeats = option.get_expected_max() > 1;
  usage.required = option.get_required();
  return usage;
}

CommandUsage command_usage(const CLI::App* command) {
  CommandUsage usage{.name = command->get_name(), .help = command->get_description()};
  for (const CLI::Option* option : command->get_options())
    (option->nonpositional() ? usage.options : usage.inputs).push_back(option_usage(*option));
  return usage;
}

// What `completions` and `man-page` print.
std::string usage_text(const CLI::App& app, const Arguments& given) {
  const Usage usage{.program = command_usage(&app), .commands = transformed(app.get_subcommands({}), command_usage)};
  if (given.command == "man-page") return manual_page(usage);
  return given.inputs.front() == "bash" ? bash_completions(usage) : zsh_completions(usage);
}

}  // namespace

int run_program(int argc, char** argv) {
  CLI::App app("Measures the cache hit rates of CUDA kernels, finds their best cache hints, and checks the SASS.",
               "cacheprobe");
  Arguments given;
  define_commands(app, given);
  const std::vector<std::string> commands = transformed(app.get_subcommands({}), &CLI::App::get_name);
  if (const std::string first = argc > 1 ? argv[1] : "-"; !first.starts_with('-') && !contains(commands, first)) {
    throw InputError(formatted("unknown command `{}`: {}", first,
                               first.ends_with(".toml") ? "did you mean `cacheprobe run " + shell_quoted(first) + "`?"
                                                        : suggestion(first, commands)));
  }
  given.words.assign(argv, argv + argc);
  const int own_words = start_of_program(given.words);
  try {
    app.parse(own_words, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    const int code = app.exit(error, std::cout, message);
    std::cerr << printable(message.str());
    return code == 0 ? 0 : exit_usage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_usage;
  }

  given.command = app.get_subcommands().front()->get_name();
  take_program(given, own_words);
  const bool describes_itself = given.command == "completions" || given.command == "man-page";
  if (describes_itself) std::cout << usage_text(app, given);
  const int code = describes_itself ? 0 : carry_out_command(std::move(given));
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return code;
}

}  // namespace cacheprobe::app
