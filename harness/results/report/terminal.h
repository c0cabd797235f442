#pragma once

#include <string>

#include "core/result/result.h"
#include "results/report/screen.h"

namespace cacheprobe::results {

// Where the numbers come from. A prediction for a GPU that the model was not validated on is named first.
[[nodiscard]] std::string opening_text(const RunResult& run, const Screen& screen = {});

// An experiment's name and its question.
[[nodiscard]] std::string title_text(const RunResult& run, const ExperimentResult& experiment, const Screen& screen);

// How many points have each status.
[[nodiscard]] std::string summary_text(const RunResult& run, const Screen& screen);

// For a person. After the opening, each experiment has its answer and then its table.
[[nodiscard]] std::string terminal_report(const RunResult& run, const Screen& screen);

// For a self-test: a row for each known answer, what did not pass, and the verdict.
[[nodiscard]] std::string self_test_text(const RunResult& run, const Screen& screen);

// For the user's code: each function's name, what is wrong with it, and its table.
[[nodiscard]] std::string code_report(const ExperimentResult& experiment, const Screen& screen);

// For all of the user's code: a summary, and then the functions that did not pass. Those that did are listed only if
// there are few, or the screen is verbose.
[[nodiscard]] std::string code_summary(const RunResult& run, const Screen& screen);

// How the search went, with a table of the finalists. Both of these need an experiment that has a tuning.
[[nodiscard]] std::string search_text(const ExperimentResult& experiment, const Screen& screen);

// What won and why, with the code to paste. Throws InputError for a stored result whose parameters make no access.
[[nodiscard]] std::string advice_text(const ExperimentResult& experiment, const Screen& screen);

}  // namespace cacheprobe::results
