#pragma once

#include <vector>

#include "run/pipeline/kernel_set.h"

namespace cacheprobe::run {

// Plans configs and compiles their kernels. The two go together, since a kernel's registers decide how many of its
// blocks run at once, and so what "fill" is. The plans' points are added to `kernels`. Throws InputError.
[[nodiscard]] std::vector<Plan> plan_and_compile(const std::vector<Config>& configs, const Target& local,
                                                 const Toolchain& toolchain, KernelSet& kernels);

// The same for one config, where its kernels are not wanted.
[[nodiscard]] Plan compiled_plan(const Config& config, const Target& local, const Toolchain& toolchain);

}  // namespace cacheprobe::run
