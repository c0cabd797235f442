// The commands that run a user's program.
#include <csignal>
#include <iostream>

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "app/cli/parser.h"
#include "core/support/files.h"
#include "core/support/interrupts.h"
#include "core/support/number_text.h"
#include "core/support/paths.h"
#include "core/support/text.h"
#include "cuda/gpu.h"
#include "experiment/trace/trace_file.h"
#include "results/report/json_reader.h"
#include "results/report/program_kernels.h"
#include "run/programs/applying.h"
#include "run/programs/capturing.h"

namespace cacheprobe::app {
namespace {

namespace fs = std::filesystem;

// A signal has asked us to end. The temporary captures are removed on the way out.
struct Stopped : std::exception {
  explicit Stopped(int number) : signal_number(number) {}
  int signal_number;
};

// `command` returns our own exit code, and sets the program's, which wins unless it is 0.
int with_program(const Arguments& given, const std::function<int(int& program_code)>& command) {
  const cuda::GpuOrNone found = cuda::look_for_gpu(std::max(0, given.device));
  if (!found.gpu)
    throw Unavailable(formatted("{} needs a GPU, so the program was not started: {}", given.command, found.reason));
  int signal_number = 0;
  try {
    const Interrupts until_cleaned_up;
    int program_code = 0;
    const int own_code = command(program_code);
    if (Interrupts::count() == 0) return program_code != 0 ? program_code : own_code;
  } catch (const Stopped& stopped) {
    signal_number = stopped.signal_number;
  }
  if (signal_number == 0) Interrupts::obey();
  static_cast<void>(std::raise(signal_number));
  return 128 + signal_number;
}

// Ctrl-C ends the program alone, since that is how a long one is cut short.
int note_end_of(const run::ProgramRun& run) {
  if (run.end.interrupt != 0 && run.end.interrupt != SIGINT) throw Stopped(run.end.interrupt);
  for (const std::string& trouble : run.troubles) print_message("in the program: " + trouble);
  if (!run.unfinished.empty() && !run.totals.empty())
    print_message(
        "a process of the program was killed, left by _exit() or is still running, so the kernels' totals may lack its "
        "last launches");
  if (run.end.exit_code != 0) print_message(formatted("the program exited with {}", run.end.exit_code));
  return run.end.exit_code;
}

// Returns the exit code.
int explain_no_result(const run::CapturedProgram& program, const Arguments& given) {
  const std::vector<ProgramKernel> kernels = program.run.kernels(program.notes);
  if (!program.run.used_cuda) {
    print_message("the program did not start CUDA, or it clears the environment of the process that does");
  } else if (kernels.empty()) {
    print_message(program.run.troubles.empty() ? "the program launched no kernel" : "no kernel was seen");
  } else {
    print_message(program.notes.empty() && !given.kernels.empty()
                      ? formatted("no kernel has `{}` in its name; the program has:", joined(given.kernels, "` or `"))
                      : "no launch could be used:");
    std::cerr << results::program_kernels_text(kernels, {false, standard_screen(given).width, given.verbose});
  }
  return program.run.troubles.empty() ? exit_failed : exit_unavailable;
}

run::CapturedProgram capture_from(const Arguments& given, std::size_t most, const fs::path& work) {
  constexpr double longest_wait_s = 10;
  return run::capture_launches(given.program, {.kernels = given.kernels, .launch = given.launch, .most = most}, work,
                               {.device = std::max(0, given.device),
                                .time_limit_s = given.time_limit_s > 0 ? given.time_limit_s : longest_wait_s});
}

// A replay can fault or never end, which only its process's end cures. So each has a process to itself, and the
// program is never started twice. None if it gave no result; it has then said why.
std::optional<RunResult> replayed(const fs::path& folder, const Arguments& given) {
  const fs::path result = folder / "result.json";
  std::vector<std::string> command{own_program(),
                                   given.command == "tune" ? "tune" : "run",
                                   folder / run::captured_config,
                                   "--json",
                                   result,
                                   "--counters",
                                   given.trace ? "none" : given.counters,
                                   "--device",
                                   std::to_string(std::max(0, given.device))};
  if (given.trace) command.emplace_back("--trace");
  if (given.time_limit_s > 0) command.push_back(formatted("--time-limit={}", given.time_limit_s));
  for (const std::string& setting : given.overrides) command.push_back("--set=" + setting);
  if (Interrupts::count() > 0) return std::nullopt;
  if (const int interrupt = run_attached(command, {}, true).interrupt; interrupt != 0) throw Stopped(interrupt);
  return fs::exists(result) ? std::optional(results::load_result(result)) : std::nullopt;
}

// Returns whether the capture then has a trace, and says why if it has none.
bool add_trace(const fs::path& folder, const Arguments& given) {
  const std::optional<RunResult> result = replayed(folder, given);
  fs::remove(folder / "result.json");
  if (fs::exists(folder / experiment::trace_file)) return true;
  print_message("the capture has no trace" +
                (result ? ": " + joined(result->experiments.front().points.front().reasons, "; ") : ""));
  return false;
}

void add_experiments(std::optional<RunResult>& all, RunResult more) {
  if (!all) {
    all = std::move(more);
    return;
  }
  all->listings.merge(more.listings);
  all->experiments.insert(all->experiments.end(), more.experiments.begin(), more.experiments.end());
}

// The folder that is to become DIR may not cost the user a file.
fs::path new_capture_folder(const std::string& name) try {
  const fs::path folder = resolved_path(name);
  const fs::path plain = folder.has_filename() ? folder : folder.parent_path();
  if (name == "-" || (fs::exists(plain) && !(fs::is_directory(plain) && fs::is_empty(plain))))
    throw InputError(
        formatted("-o needs a folder that is new or empty, and {} is not; remove it or name another", name));
  fs::create_directories(plain.parent_path());
  return plain;
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

std::vector<TunedCode> winners_in(const std::string& file) {
  const RunResult tuning = results::load_result(file);
  if (tuning.kind != ResultKind::tuning)
    throw InputError({file}, "this is no tuning; make one with `cacheprobe tune --json FILE -- PROGRAM`");
  std::vector<TunedCode> winners;
  for (const ExperimentResult& experiment : tuning.experiments) {
    if (find_param(experiment.points.front().params, "kernel.capture") == nullptr)
      throw InputError({file}, "it was not tuned on a program's launch; use `cacheprobe tune --json FILE -- PROGRAM`");
    if (!experiment.tuned_code) continue;
    if (std::ranges::count(winners, experiment.tuned_code->kernel, &TunedCode::kernel) > 0)
      throw InputError({file},
                       formatted("it has several winners for {}; tune one point of the sweep", experiment.name));
    winners.push_back(*experiment.tuned_code);
  }
  return winners;
}

}  // namespace

int profile_command(const Arguments& given) {
  if (!contains(std::array{"auto", "cupti", "none"}, given.counters))
    throw InputError(
        formatted("--counters {} is for generated streams; a program takes cupti or none", given.counters));
  // A mistyped key must not cost a run of the program.
  static_cast<void>(with_overrides({experiment::parse_config("[kernel]", run::captured_config)}, given));
  return with_program(given, [&](int& program_code) {
    const TemporaryFolder work;
    run::CapturedProgram program = capture_from(given, run::LaunchChoice().most, work.path());
    program_code = note_end_of(program.run);
    std::optional<RunResult> all;
    bool lost_one = false;
    for (const run::CaptureFolder& capture : program.captures) {
      std::optional<RunResult> result = replayed(capture.path, given);
      program.notes[capture.kernel] =
          result ? formatted("launch {} is above", capture.launch) : "its replay failed, as the message above says";
      lost_one = lost_one || !result;
      if (result) add_experiments(all, std::move(*result));
      fs::remove_all(capture.path);
    }
    if (!all) return explain_no_result(program, given);
    all->program = program.run.kernels(program.notes);
    const int code = deliver(*all, given);
    return lost_one ? exit_failed : code;
  });
}

int capture_command(const Arguments& given) {
  const fs::path folder = new_capture_folder(given.output);
  return with_program(given, [&](int& program_code) {
    const TemporaryFolder work(folder.parent_path());
    run::CapturedProgram program = capture_from(given, 1, work.path());
    program_code = note_end_of(program.run);
    if (program.captures.empty()) return explain_no_result(program, given);
    const run::CaptureFolder& capture = program.captures.front();
    const bool lacks_trace = given.trace && !add_trace(capture.path, given);
    fs::rename(capture.path, folder);
    program.notes[capture.kernel] = formatted("launch {} is captured", capture.launch);
    std::cout << results::program_kernels_text(program.run.kernels(program.notes), standard_screen(given))
              << printable(formatted("\nIt holds the program's data. Replay it with: cacheprobe run {}\n",
                                     shell_quoted(fs::path(given.output) / run::captured_config)));
    return lacks_trace ? exit_failed : 0;
  });
}

int apply_command(const Arguments& given) {
  const std::vector<TunedCode> winners = winners_in(given.inputs.front());
  return with_program(given, [&](int& program_code) {
    if (winners.empty()) print_message("the tuning has no winner, so no kernel is changed");
    const run::AppliedProgram applied = run::apply_winners(given.program, winners, given.baseline);
    program_code = note_end_of(applied.run);
    if (!applied.run.used_cuda || applied.run.totals.empty())
      return explain_no_result({.run = applied.run, .captures = {}, .notes = applied.notes}, given);
    std::cout << results::program_kernels_text(applied.run.kernels(applied.notes), standard_screen(given));
    return applied.run.troubles.empty() ? 0 : exit_unavailable;
  });
}

}  // namespace cacheprobe::app
