#pragma once

#include "code/sass/listing.h"
#include "core/policy/access.h"
#include "core/result/audit.h"

namespace cacheprobe::code {

// What the source asks of one stream.
struct ExpectedAccess {
  Access access;
  std::size_t base_argument = 0;    // The byte offset of its pointer among the kernel's arguments.
  std::vector<int> count_by_depth;  // Instructions outside any loop, inside one, inside two...
};

struct ArgumentRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct ExpectedKernel {
  std::vector<ExpectedAccess> accesses = {};
  std::vector<ArgumentRange> bounds = {};  // The arguments that may decide whether an access is made.
  bool timed = false;                      // Whether each load must have returned between two readings of the clock.
  bool extended = false;                   // Whether some stream may sit out steps.
};

// Holds a generated kernel's machine code to what its source asked for. An instruction belongs to the stream whose
// pointer its address was computed from.
[[nodiscard]] KernelAudit audit_kernel(const SassFunction& function, const ExpectedKernel& expected, int arch);

[[nodiscard]] KernelAudit unchecked_audit(const ExpectedKernel& expected, const std::string& reason);

}  // namespace cacheprobe::code
