#pragma once

#include <cstddef>
#include <map>

#include "code/sass/control_flow.h"
#include "code/sass/listing.h"
#include "code/sass/operands.h"
#include "core/policy/access.h"

namespace cacheprobe::code {

// A cache hint does not show in its instruction's mnemonic. ptxas turns a createpolicy into arithmetic on constants,
// and the access names the result as its descriptor, so this works that arithmetic out. An access with no hint has
// the driver's descriptor, which is no constant.
struct Descriptor {
  enum class Kind {
    plain,
    hint,
    zero,     // A constant that asks for nothing.
    invalid,  // Nothing writes its register, or it is a constant that is no cache policy.
    unknown
  };

  Kind kind = Kind::plain;
  Hint hint = {};
  std::size_t bank_offset = 0;  // Where a plain one lies in constant bank 0. Among the arguments, it is the caller's.
  bool conditional = false;     // It was set under a predicate that is not the access's own, so it may be another.
  std::string fault = {};       // Why it is invalid.
};

// The lower of the two registers that an access names in desc[], if any.
[[nodiscard]] std::optional<Register> descriptor_register(const Instruction& instruction);

// By the index of each access that names a descriptor.
[[nodiscard]] std::map<std::size_t, Descriptor> trace_descriptors(const SassFunction& function,
                                                                  const std::vector<BasicBlock>& blocks);

}  // namespace cacheprobe::code
