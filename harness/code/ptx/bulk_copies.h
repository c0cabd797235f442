#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code/ptx/module.h"
#include "core/policy/policy.h"

// cp.async.bulk, its tensor and prefetch forms, and cp.reduce.async.bulk: the instructions of the Tensor Memory
// Accelerator. An L2 priority is the only hint that they take.
namespace cacheprobe::code {

struct BulkCopy {
  bool writes = false;
  bool takes_hint = false;      // A reduction is an atomic and keeps its own, as does a copy with a byte mask.
  bool has_tensor_map = false;  // Its address is then that of the map, which holds that of the data.
  std::string map = {};         // "arg2" or "arg0+128", where the map is among the kernel's parameters.
  // Its hint is CUTLASS's EVICT_NORMAL, a constant with no priority. In the SASS that passes for L2::evict_normal.
  bool has_idle_hint = false;
};

// None for any other instruction, and for a copy within shared memory.
[[nodiscard]] std::optional<BulkCopy> bulk_copy(const PtxInstruction& instruction, const PtxFunction& function);

// The statement that writes the policy's L2 priority to a register, without its semicolon; empty if it has none.
[[nodiscard]] std::string bulk_createpolicy(const Policy& policy, const std::string& destination);

// Gives the one bulk copy in some PTX that priority, in place of any that it has. The text comes in pieces, as the
// literals of an asm statement do, and goes back in as many. There are none if it has no such copy, or several.
[[nodiscard]] std::vector<std::string> with_bulk_hint(const std::vector<std::string>& pieces, const Policy& policy,
                                                      const std::string& hint_register);

}  // namespace cacheprobe::code
