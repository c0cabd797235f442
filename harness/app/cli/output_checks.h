#pragma once

#include "app/cli/arguments.h"
#include "experiment/config/config.h"

namespace cacheprobe::app {

// These come before the work, so that a mistake costs neither a long sweep nor a file. They throw InputError.

// An output that names standard output, or the file that the shell sent it to, becomes "-".
void route_outputs(Arguments& given);

// Refuses an output that is another output, an input or a part of a bundle. It needs only the command line.
void check_output_paths(const Arguments& given);

// Refuses an output that one of the configs reads, that cannot be written, or that holds a file of another kind.
void check_outputs_replaceable(const Arguments& given, const std::vector<experiment::Config>& configs);

}  // namespace cacheprobe::app
