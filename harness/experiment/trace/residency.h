// How a launch of a user's kernel lies on a target's SMs.
#pragma once

#include "core/target/target.h"
#include "experiment/kernel/kernel_point.h"
#include "model/launch.h"

namespace cacheprobe::experiment {

[[nodiscard]] std::uint64_t thread_registers(const Variant& code);

// The warps, resident blocks, shared memory and carveout of the point under `code`. Throws Unavailable if the target
// cannot run a block of it.
[[nodiscard]] model::LaunchDescription describe_residency(const KernelPoint& point, const Variant& code,
                                                          const Target& target);

}  // namespace cacheprobe::experiment
