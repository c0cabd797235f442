#pragma once

#include "code/audit/audit.h"
#include "code/sass/address_base.h"
#include "cuda/cubin.h"

namespace cacheprobe::code {

// The hint of an access that is given 0, as libraries do for "none".
inline constexpr const char* zero_hint = "constant 0, no policy";

// An access to global, generic or local memory, as it stands in the SASS.
struct MachineAccess {
  AccessAudit audit;  // With its facts.
  SassForm form;
  int loop_depth = 0;
  std::size_t line = 0;
  bool has_drivers_descriptor = true;  // As opposed to one that holds a cache hint, or may.

  // Leaves a hint that was read as it is.
  void mark_unknown_hint(bool has_one);
  void set_base(const AddressBase& base);
};

// All that can be reached, in address order. One that is not understood has the op "unknown" or is `unchecked`. `name`
// is the function's in the cubin.
[[nodiscard]] std::vector<MachineAccess> machine_accesses(const SassFunction& function, const cuda::CubinFacts& cubin,
                                                          const std::string& name);

}  // namespace cacheprobe::code
