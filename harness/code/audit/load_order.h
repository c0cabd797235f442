#pragma once

#include "code/sass/data_flow.h"

namespace cacheprobe::code {

// How many of the loads in the innermost loop of `sites` are issued before the first of them is waited for.
[[nodiscard]] int loads_in_flight(const SassFunction& function, std::vector<const AccessSite*> sites);

// Whether the load comes after a starting reading of the clock, and is waited for before the ending one.
[[nodiscard]] bool is_timed(const SassFunction& function, const AccessSite& load);

// The instruction that an acquire needs after it, or a release before it, if the code lacks that; otherwise empty.
[[nodiscard]] std::string missing_fence(const SassFunction& function, const AccessSite& site, const Policy& policy);

}  // namespace cacheprobe::code
