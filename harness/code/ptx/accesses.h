#pragma once

#include "code/common/address_base.h"
#include "code/ptx/module.h"
#include "core/policy/access.h"

namespace cacheprobe::code {

// A load, a store, a prefetch or a cp.async in PTX. It points into its function.
struct PtxAccess {
  const PtxInstruction* instruction = nullptr;  // It has the id and the source line.
  std::size_t index = 0;                        // In the function's code.
  Access access = {};                           // Its policy has the rows of the policy table that the opcode names.
  std::string ordering = {};                    // "volatile", "acquire", "mmio.relaxed"; empty if it names none.
  std::string scope = {};                       // "gpu"; empty if it names none.
  std::string cache_hint = {};                  // The operand of its L2::cache_hint; empty if it has none.
  const PtxInstruction* hint_source = nullptr;  // The createpolicy or the like, if one instruction alone sets that.
  AddressBase pointer = {};                     // It has the kernel's argument that the address comes from.
  PtxAddress address = {};                      // Two addresses that are computed alike have the same `base`.
  int loop_depth = 0;
  bool invariant = false;      // Its address is sure not to change in its innermost loop.
  InstructionId loop_end = 0;  // The branch that closes that loop; 0 if none is found.

  // Whether its cache hint is the constant 0, of which ptxas makes a plain access.
  [[nodiscard]] bool has_zero_hint() const;
};

// Follows pointers to each instruction that has an address, also to those that ptxas will delete.
using PtxBases = std::map<InstructionId, AddressBase>;
[[nodiscard]] PtxBases ptx_address_bases(const PtxModule& module, const std::string& name);

// The reachable accesses to global or generic memory.
[[nodiscard]] std::vector<PtxAccess> ptx_accesses(const PtxFunction& function, const PtxBases& bases);

}  // namespace cacheprobe::code
