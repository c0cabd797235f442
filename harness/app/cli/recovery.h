#pragma once

#include "app/cli/arguments.h"
#include "run/pipeline/run.h"

namespace cacheprobe::app {

// Runs the configs, delivers the result and returns the exit code. The run keeps what it has when it is cut short, and
// takes up what an earlier one left.
//
// A process cannot recover from a kernel that has faulted or that will not end. So the program
// replaces itself with a new one, which is handed the results so far and goes on from there.
[[nodiscard]] int run_with_recovery(const std::vector<experiment::Config>& configs, run::RunOptions options,
                                    const Arguments& given);

}  // namespace cacheprobe::app
