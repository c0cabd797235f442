#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "code/sass/control_flow.h"
#include "code/sass/hints.h"
#include "code/sass/operands.h"

namespace cacheprobe::code {

// A set of the things that a value was computed from. The caller gives the bits their meaning, except for the last.
using Origins = std::uint32_t;
constexpr Origins from_memory = Origins{1} << 31U;

// A memory instruction that the kernel's entry can reach.
struct AccessSite {
  std::size_t index = 0;  // In the function's code.
  MemoryAccess access;
  int loop_depth = 0;
  Origins address = 0;
  Origins conditions = 0;  // Of its own predicate, and of every branch that decides whether it runs.
  Descriptor descriptor = {};
};

// Follows kernel arguments through the registers to each access. `argument` gives the origins of the word at a byte
// offset of the arguments, which start at `base` of constant bank 0. A loaded value has its address's origins too, so a
// chase stays with its stream. Throws Unauditable.
[[nodiscard]] std::vector<AccessSite> trace_accesses(const SassFunction& function, std::size_t base,
                                                     const std::function<Origins(std::size_t)>& argument);

}  // namespace cacheprobe::code
