#pragma once

#include <array>
#include <string>

#include "app/cli/arguments.h"
#include "core/support/progress.h"
#include "experiment/config/config.h"

namespace cacheprobe::app {

// Each returns the exit code, and throws InputError and Unavailable.
[[nodiscard]] int run_command(const Arguments& given);
[[nodiscard]] int tune_command(const Arguments& given);
[[nodiscard]] int characterize_command(const Arguments& given);
[[nodiscard]] int verify_command(const Arguments& given);
[[nodiscard]] int bundle_command(const Arguments& given);
[[nodiscard]] int export_command(const Arguments& given);
[[nodiscard]] int dump_command(const Arguments& given);
[[nodiscard]] int import_command(const Arguments& given);
[[nodiscard]] int report_command(const Arguments& given);
[[nodiscard]] int compare_command(const Arguments& given);

// What `dump` prints.
enum class Stage { plan, source, ptx, sass };
constexpr auto spellings(Stage /*unused*/) { return std::array{"plan", "source", "ptx", "sass"}; }

[[nodiscard]] std::string doctor_text(int device, bool colour);
[[nodiscard]] std::string targets_text(bool colour);
[[nodiscard]] std::string characterize_text(int device, const Progress& progress);
[[nodiscard]] std::string policies_text(int arch, bool colour);

// The commands read their configs with these. Each applies --set, --target and --arch, and ends with
// check_outputs_replaceable(). They throw InputError.
[[nodiscard]] std::vector<experiment::Config> with_overrides(std::vector<experiment::Config> configs,
                                                             const Arguments& given);
[[nodiscard]] std::vector<experiment::Config> load_configs(const Arguments& given);
[[nodiscard]] experiment::Config only_config(const Arguments& given);

}  // namespace cacheprobe::app
