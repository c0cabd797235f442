#pragma once

#include <functional>

#include "code/sass/listing.h"
#include "core/result/audit.h"

namespace cacheprobe::code {

// A function's own accesses, and its calls of functions that have sections of their own, as with -rdc or -G.
struct FunctionCode {
  struct Call {
    std::string name;  // Empty for a call through a pointer.
    bool in_loop = false;
    bool guarded = false;
  };
  std::vector<AccessAudit> accesses;
  std::vector<Call> calls;
};

[[nodiscard]] std::vector<FunctionCode::Call> calls_in(const SassFunction& function);

// The accesses of a function and of all that it calls, with no verdict yet. `code_of` gives null for a function that is
// not there, which the result's `unseen` then names.
[[nodiscard]] KernelAudit accesses_with_callees(const std::string& name,
                                                const std::function<const FunctionCode*(const std::string&)>& code_of);

}  // namespace cacheprobe::code
