#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "code/sass/listing.h"
#include "core/policy/table.h"

namespace cacheprobe::code {

// R, UR, P and UP registers share one numbering, in banks of 256. RZ, PT and their kin have no number.
using Register = std::size_t;
constexpr std::size_t register_count = 1024;
constexpr Register first_predicate = 512;

[[nodiscard]] std::optional<Register> parse_register(std::string_view name);

// Without its decorations: "!P0" and "-R4.reuse" give "P0" and "R4".
[[nodiscard]] std::string_view bare_operand(std::string_view operand);

[[nodiscard]] bool is_predicate(std::string_view operand);

// Of an operand in constant bank 0, such as c[0x0][0x210]; with a register in it, the part that is a number.
[[nodiscard]] std::optional<std::size_t> bank_offset(std::string_view operand);

// Something that an instruction reads: registers, and words of constant bank 0.
struct Inputs {
  std::vector<Register> registers;
  std::vector<std::size_t> constants;
};

struct Write {
  Register target;
  Inputs inputs;
};

// What the instruction writes and from what, leaving its guard aside. SASS has no public specification: this rests on
// the order that nvdisasm prints operands in, destinations first.
[[nodiscard]] std::vector<Write> writes_of(const Instruction& instruction);

// The inputs of every operand from `first` on.
[[nodiscard]] Inputs inputs_of(const Instruction& instruction, std::size_t first = 0);

// A load, a store, a prefetch or a cp.async of global or generic memory.
struct MemoryAccess {
  Op op = Op::load;
  int bytes = 0;
  std::set<std::string> policy;  // The modifiers that say neither the width nor the form of the address.
  Inputs address;
};

[[nodiscard]] std::optional<MemoryAccess> memory_access(const Instruction& instruction);

}  // namespace cacheprobe::code
