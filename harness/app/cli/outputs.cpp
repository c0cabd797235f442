#include "app/cli/outputs.h"

#include <unistd.h>

#include <iostream>

#include "app/cli/output_kinds.h"
#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/printable.h"
#include "core/support/replace.h"
#include "core/support/text.h"
#include "experiment/sweep/named_files.h"
#include "results/report/csv_report.h"
#include "results/report/html.h"
#include "results/report/json.h"
#include "results/report/junit.h"
#include "results/report/progress.h"
#include "results/report/terminal.h"
#include "run/bundle/folder.h"

namespace cacheprobe::app {
namespace {

namespace fs = std::filesystem;

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && environment_variable("TERM") != "dumb"; }

// By their flags.
std::map<std::string, std::string> outputs_of(const Arguments& given) {
  std::map<std::string, std::string> paths{
      {"--json", given.json}, {"--csv", given.csv}, {"--html", given.html}, {"--junit", given.junit}};
  if (given.command != "bundle" && given.output != "-") paths["-o"] = given.output;
  std::erase_if(paths, [](const auto& output) { return output.second.empty(); });
  return paths;
}

fs::path path_of_output(const std::string& output) { return output == "-" ? "/dev/stdout" : output; }

OutputKind kind_of_output(const std::string& flag, const Arguments& given) {
  if (flag != "-o") return named<OutputKind>(flag.substr(2)).value();
  return given.command == "export" ? OutputKind::program : OutputKind::target;
}

// The inputs, and the files that they name. A config that comes through a pipe can be read only once, so its files are
// looked at when the command has read it.
std::vector<fs::path> files_to_read(const Arguments& given) {
  std::vector<fs::path> files(given.inputs.begin(), given.inputs.end());
  if (given.target.find_first_of("/.") != std::string::npos) files.emplace_back(given.target);
  for (const std::string& input : given.inputs) {
    std::error_code ignored;
    if (fs::is_directory(input, ignored)) {
      for (const fs::directory_entry& entry : run::entries_of_bundle(input)) files.push_back(entry.path());
    }
    if (!fs::is_regular_file(input, ignored)) continue;
    try {
      experiment::Config config = experiment::load_config(input);
      for (const std::string& argument : given.overrides) experiment::add_override(config, argument);
      for (const fs::path& file : experiment::files_named_by(config)) files.push_back(file);
    } catch (const InputError&) {
      continue;  // It is no config, or the command will say what is wrong with it.
    }
  }
  return files;
}

void check_outside_bundles(const std::string& flag, const std::string& path, const Arguments& given) {
  std::vector<std::string> bundles = given.inputs;
  std::error_code ignored;
  std::erase_if(bundles, [&](const std::string& input) { return !fs::is_directory(input, ignored); });
  if (given.command == "bundle") bundles.push_back(given.output);
  for (const std::string& folder : bundles) {
    if (run::is_part_of_bundle(path, folder))
      throw InputError(formatted("{} would write into the files of the bundle {}", flag, folder));
  }
}

// The commonest slip is to leave out the flag's own file, so that it takes the next input's.
void check_replaceable(const std::string& flag, const std::string& path, OutputKind kind) {
  const std::string ending = lowercase(fs::path(path).extension().string());
  if (ending == ".toml" && kind != OutputKind::target)
    throw InputError(formatted("{} needs a file for the results, and {} looks like a config", flag, path));
  if (contains(std::array{".cu", ".ptx", ".cubin", ".o", ".so", ".a"}, ending) && kind != OutputKind::program)
    throw InputError(formatted("{} needs a file for the results, and {} looks like code", flag, path));

  const Content content = content_of(path, kind);
  if (content == Content::edited) {
    throw InputError(formatted(
        "{} would replace {}, which has been edited since cacheprobe wrote it; name another file, or add --force", flag,
        path));
  }
  if (content == Content::foreign) {
    throw InputError(formatted("{} would replace {}, which is not {}; name another file, or add --force", flag, path,
                               description_of(kind)));
  }
}

// A terminal and /dev/null take any number of outputs.
bool outputs_collide(const std::string& one, const std::string& other) {
  if (one == "-" && other == "-") return true;
  std::error_code ignored;
  return is_same_file(path_of_output(one), path_of_output(other)) &&
         !fs::is_character_file(path_of_output(one), ignored);
}

}  // namespace

bool use_colour() { return is_terminal(STDOUT_FILENO) && environment_variable("NO_COLOR").empty(); }

Progress progress_on_standard_error() {
  return [line = std::make_shared<results::ProgressLine>(std::cerr, is_terminal(STDERR_FILENO))](
             std::string_view stage, std::size_t done, std::size_t total) { line->update(stage, done, total); };
}

void erase_progress() {
  if (is_terminal(STDERR_FILENO)) std::cerr << results::erase_line << std::flush;
}

void print_message(const std::string& text) { std::cerr << "cacheprobe: " + printable(text) + "\n"; }

void route_outputs(Arguments& given) try {
  std::vector<std::string*> paths{&given.json, &given.csv, &given.html, &given.junit};
  if (given.command != "bundle") paths.push_back(&given.output);
  for (std::string* path : paths) {
    if (path->empty() || *path == "-") continue;
    // A new file in its place would leave the shell's descriptor writing to one that has no name.
    const auto is_redirected_from = [&](const char* name) { return !is_stream(*path) && is_same_file(*path, name); };
    if (descriptor_named(*path) == STDOUT_FILENO || is_redirected_from("/dev/stdout")) {
      *path = "-";
    } else if (is_redirected_from("/dev/stderr")) {
      *path = "/dev/stderr";
    }
  }
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

void check_outputs_spare(const fs::path& file, const Arguments& given) {
  for (const auto& [flag, path] : outputs_of(given)) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored) && is_same_file(file, path_of_output(path)))
      throw InputError(formatted("{} would overwrite the {} {}", flag, given.command == "import" ? "profile" : "input",
                                 file.string()));
  }
}

void check_outputs(const Arguments& given) try {
  const std::map<std::string, std::string> outputs = outputs_of(given);
  if (outputs.empty()) return;
  for (const auto& [flag, path] : outputs) {
    if (path != "-") check_outside_bundles(flag, path, given);
    for (const auto& [later_flag, later_path] : outputs) {
      if (later_flag <= flag || !outputs_collide(path, later_path)) continue;
      throw InputError(
          formatted("{} and {} both write to {}", flag, later_flag, path == "-" ? "standard output" : path));
    }
  }
  for (const fs::path& file : files_to_read(given)) check_outputs_spare(file, given);
  for (const auto& [flag, path] : outputs) {
    if (path == "-") continue;
    check_writable(path);
    if (!given.force) check_replaceable(flag, path, kind_of_output(flag, given));
  }
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

int deliver(const RunResult& run, const Arguments& given, const TextMaker& for_people) {
  using Format = std::pair<std::string, TextMaker>;
  std::array<Format, 4> formats{{{given.json, [&] { return printable(results::json_report(run)); }},
                                 {given.csv, [&] { return results::csv_report(run); }},
                                 {given.html, [&] { return results::html_report(run); }},
                                 {given.junit, [&] { return results::junit_report(run, given.strict); }}}};
  TextMaker printed = for_people ? for_people : [&] { return results::terminal_report(run, use_colour()); };
  // A full disk costs no other output, and a reader that stops reading costs no file.
  std::stable_partition(formats.begin(), formats.end(), [](const Format& format) {
    std::error_code ignored;
    return !fs::is_other(fs::status(format.first, ignored));
  });
  erase_progress();
  std::vector<std::string> failures;
  for (const auto& [path, text] : formats) {
    try {
      if (path == "-") printed = text;
      if (path != "-" && !path.empty()) replace_file(path, text());
    } catch (const std::system_error& error) {
      failures.emplace_back(error.what());
    }
  }
  std::cout << printed() << std::flush;
  if (!failures.empty()) throw std::runtime_error(joined(failures, "; "));
  return exit_code(run, given.strict);
}

void deliver_source(const std::string& text, const Arguments& given) {
  const bool may_hold_edits = !given.force && content_of(given.output, kind_of_output("-o", given)) == Content::unsure;
  if (may_hold_edits && !text.starts_with(read_file(given.output))) {
    print_message(formatted("{} has no digest to tell whether it was edited, so it is kept as {}", given.output,
                            keep_copy(given.output).string()));
  }
  replace_file(given.output, text);
}

}  // namespace cacheprobe::app
