#pragma once

#include <array>
#include <string>

#include "app/cli/arguments.h"
#include "experiment/config/config.h"
#include "run/pipeline/run.h"

namespace cacheprobe::app {

using experiment::Config;

// Each returns the exit code, and throws InputError and Unavailable.
[[nodiscard]] int run_command(const Arguments& given);
[[nodiscard]] int tune_command(const Arguments& given);
[[nodiscard]] int profile_command(const Arguments& given);  // Also `tune` of a program.
[[nodiscard]] int capture_command(const Arguments& given);
[[nodiscard]] int apply_command(const Arguments& given);
[[nodiscard]] int characterize_command(const Arguments& given);
[[nodiscard]] int selftest_command(const Arguments& given);
[[nodiscard]] int verify_command(const Arguments& given);
[[nodiscard]] int init_command(const Arguments& given);
[[nodiscard]] int bundle_command(const Arguments& given);
[[nodiscard]] int export_command(const Arguments& given);
[[nodiscard]] int dump_command(const Arguments& given);
[[nodiscard]] int import_command(const Arguments& given);
[[nodiscard]] int report_command(const Arguments& given);
[[nodiscard]] int compare_command(const Arguments& given);
[[nodiscard]] int doctor_command(const Arguments& given);
[[nodiscard]] int targets_command(const Arguments& given);
[[nodiscard]] int policies_command(const Arguments& given);

// What `dump` prints.
enum class Stage { plan, source, ptx, sass };
constexpr auto spellings(Stage /*unused*/) { return std::array{"plan", "source", "ptx", "sass"}; }

// Runs the configs, delivers the result and returns the exit code. The run keeps what it has when it is cut short, and
// takes up what an earlier one left.
[[nodiscard]] int run_with_recovery(const std::vector<Config>& configs, run::RunOptions options,
                                    const Arguments& given);

// Runs the configs whenever one of their files is saved, until a signal ends the process. Throws InputError.
[[noreturn]] void watch_configs(const run::RunOptions& options, const Arguments& given);

// That of --time-limit. A generated kernel always ends, but a user's may not, so there it has a default.
[[nodiscard]] std::optional<double> time_limit_s(const std::vector<Config>& configs, const Arguments& given);

// The GPU that `dump` and `export` plan for: one like that of --arch, or else the local one.
[[nodiscard]] Target planned_target(const Arguments& given);

// The files of the shipped configs that `selftest` runs on this GPU. Throws InputError, and Unavailable if none came
// with the program.
[[nodiscard]] std::vector<std::string> shipped_known_answers(const Target& target);

// The commands read their configs with these. Each applies --set, --target and --arch, and ends with
// check_outputs_replaceable(). They throw InputError.
[[nodiscard]] std::vector<Config> with_overrides(std::vector<Config> configs, const Arguments& given);
[[nodiscard]] std::vector<Config> load_configs(const Arguments& given);
[[nodiscard]] Config only_config(const Arguments& given);

}  // namespace cacheprobe::app
