#pragma once

#include <string>
#include <vector>

#include "core/policy/access.h"

namespace cacheprobe::inline core {

// What an instruction's operands are called: registers in PTX, or %0 and %1 in inline PTX. Each operation takes those
// that it needs.
struct OperandNames {
  std::string address;
  std::string value = {};   // "{a, b}" for a vector.
  std::string shared = {};  // The address in shared memory.
};

// What follows ptx_instruction(): "%0, [%1]". A cache hint is the register `policy`.
[[nodiscard]] std::string ptx_operands(const Access& access, const OperandNames& names);

// The C++ expressions that an asm statement binds, each with its constraint.
struct AsmBindings {
  std::string address;             // "l"(p)
  std::string shared;              // "r"(place)
  std::vector<std::string> lanes;  // "=f"(v.x) where the operation fills registers, and "f"(v.x) where it stores.
};

// The pieces of `asm("instruction operands" : outputs : inputs)`. Outputs are numbered first, from %0.
struct AsmOperands {
  std::string text;
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
};

[[nodiscard]] AsmOperands asm_operands(const Access& access, const AsmBindings& bindings);

// The access as a CUDA statement to paste. It uses the pointer `p`; the value `v`, with members x, y, z and w if it is
// a vector; and for a cp.async the pointer `s` into shared memory.
[[nodiscard]] std::string inline_ptx(const Access& access);

}  // namespace cacheprobe::inline core
