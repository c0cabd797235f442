#pragma once

#include <filesystem>
#include <functional>

#include "app/cli/arguments.h"
#include "core/result/metrics.h"
#include "core/result/result.h"
#include "core/support/progress.h"

namespace cacheprobe::app {

[[nodiscard]] bool use_colour();

// The line is erased when the last copy goes.
[[nodiscard]] Progress progress_on_standard_error();
void erase_progress();

// A line on standard error, with the program's name before it and its control characters escaped.
void print_message(const std::string& text);

// An output that names standard output, or the file that the shell sent it to, becomes "-".
void route_outputs(Arguments& given);

// Before the work, so that a slip costs neither a long sweep nor a file. Throws InputError.
void check_outputs(const Arguments& given);

// The same for a file that an input names.
void check_outputs_spare(const std::filesystem::path& file, const Arguments& given);

using TextMaker = std::function<std::string()>;

// Writes each file that was asked for, and then prints. The text for people is the run's table unless it is given.
// Returns the exit code.
int deliver(const RunResult& run, const Arguments& given, const TextMaker& for_people = {});

// Writes the file of -o, which is a program or a target file.
void deliver_source(const std::string& text, const Arguments& given);

}  // namespace cacheprobe::app
