#pragma once

#include <functional>
#include <stdexcept>

#include "code/sass/descriptors.h"

namespace cacheprobe::code {

// A set of the things that a value was computed from. The caller gives the bits their meaning, except for the last.
using Origins = std::uint32_t;
constexpr Origins from_memory = Origins{1} << 31U;

// The code does something that the audit cannot follow, such as an indirect branch.
class Unauditable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An access that the kernel's entry can reach.
struct AccessSite {
  std::size_t index = 0;  // In the function's code.
  MemoryAccess access;
  int loop_depth = 0;
  Origins address = 0;
  Origins conditions = 0;  // The origins of its own predicate, and of every branch that decides whether it runs.
  Descriptor descriptor = {};
  bool is_spare = false;  // It is in ptxas's second copy of some code, which only a warp that has diverged runs.

  [[nodiscard]] const Operation& does() const { return operation(access.op.value()); }
};

struct TraceOptions {
  std::vector<Op> further = {};     // The operations to find besides the basic ones.
  bool latest_write_holds = false;  // A predicated write is taken to happen, so a register forgets what it held before.
};

// Follows kernel arguments through the registers to each access. `argument` gives the origins of the word at a byte
// offset of the arguments, which start at `base` of constant bank 0. A loaded value has its address's origins too, so a
// pointer chase stays with its stream. Throws Unauditable.
[[nodiscard]] std::vector<AccessSite> trace_accesses(const SassFunction& function, std::size_t base,
                                                     const std::function<Origins(std::size_t)>& argument,
                                                     const TraceOptions& options = {});

}  // namespace cacheprobe::code
