#pragma once

#include "code/ptx/module.h"
#include "core/policy/access.h"

namespace cacheprobe::code {

// A load, a store, a prefetch or a cp.async that some PTX asks for.
struct AskedAccess {
  const PtxInstruction* instruction = nullptr;
  Access access;     // Its policy has the modifiers that show in a mnemonic.
  std::string base;  // Of its address. Two that are computed alike have the same.
  long long offset = 0;
  std::size_t block = 0;
  int loop_depth = 0;
  bool invariant = false;               // Its address is sure not to change in its innermost loop.
  std::size_t loop_end = 0;             // The number of the branch that closes that loop; 0 if none is found.
  std::vector<std::size_t> after = {};  // The blocks that every way to it goes through, its own among them.
  bool has_zero_policy = false;         // Its cache hint is the constant 0, of which ptxas makes a plain access.

  [[nodiscard]] bool has_cache_hint() const;
  // Whether someone asked for this very instruction. The compiler may do as it likes with a plain access in C++,
  // and with an __ldg, whose data cannot change.
  [[nodiscard]] bool is_deliberate() const;
};

// Those of global or generic memory that can be reached.
[[nodiscard]] std::vector<AskedAccess> asked_accesses(const std::vector<PtxInstruction>& code);

}  // namespace cacheprobe::code
