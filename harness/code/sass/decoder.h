#pragma once

#include "code/sass/listing.h"
#include "core/policy/operation.h"

namespace cacheprobe::code {

// R, UR, P and UP registers share one numbering, in banks of 256. RZ, URZ, PT and UPT have no number.
using Register = std::size_t;
constexpr std::size_t register_count = 1024;
constexpr Register first_predicate = 512;

[[nodiscard]] std::optional<Register> parse_register(std::string_view name);

// Strips an operand's prefixes and suffixes: "!P0" and "-R4.reuse" give "P0" and "R4".
[[nodiscard]] std::string_view bare_operand(std::string_view operand);

[[nodiscard]] bool is_predicate(std::string_view operand);

// The offset of an operand in constant bank 0, such as c[0x0][0x210]. A register in the offset counts as 0.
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

// The inputs of every operand from `first` on. `word` picks one 32-bit word of operands that span several.
[[nodiscard]] Inputs inputs_of(const Instruction& instruction, std::size_t first = 0, std::size_t word = 0);

// The operand that holds its address; of a copy's two, the one that is not in shared memory. Empty if it has none.
[[nodiscard]] std::string_view address_operand(const Instruction& instruction);

// An instruction that reaches global, generic or local memory.
struct MemoryAccess {
  std::string_view kind;  // One of access_ops.
  std::string_view space;
  std::string_view ptx;               // The PTX opcode that compiles to it.
  int bytes = 0;                      // 0 for a kind whose instructions do not say.
  std::optional<Op> op = {};          // Only the operations of the policy table have one.
  std::set<std::string> policy = {};  // The modifiers that say neither the width nor the form of the address.
  Inputs address = {};
};

// An opcode that is not known, and has an address, gives the kind "unknown".
[[nodiscard]] std::optional<MemoryAccess> memory_access(const Instruction& instruction);

// The access with its `op` set, if it is one that a stream of an operation that is not basic compiles to.
[[nodiscard]] std::optional<MemoryAccess> further_access(const Instruction& instruction);

}  // namespace cacheprobe::code
