#pragma once

#include "code/sass/decoder.h"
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

// The descriptor of each access that names one, by the index of its instruction.
[[nodiscard]] std::map<std::size_t, Descriptor> trace_descriptors(const SassFunction& function);

// Tracing is slow. It is needless where each descriptor is only ever loaded from the driver's part of constant bank 0,
// which ends at `arguments_offset`, and is loaded on every path to its use.
[[nodiscard]] bool has_only_drivers_descriptors(const SassFunction& function, std::size_t arguments_offset);

}  // namespace cacheprobe::code
