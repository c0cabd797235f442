#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "policy/data_type.h"
#include "policy/table.h"
#include "support/names.h"

namespace cacheprobe {

enum class Op { load, store };
template <>
struct Names<Op> {
  static constexpr std::array list{"load", "store"};
};

enum class Addressing { global, generic };
template <>
struct Names<Addressing> {
  static constexpr std::array list{"global", "generic"};
};

struct Policy {
  std::vector<const Modifier*> modifiers;  // Rows of the policy table, in PTX's order.
  std::optional<Op> spelled_for;           // `__ldcg` and `st.global.cg` say which they are; `cg` does not.

  // The one spelling that results use: "default", "nc.L1::no_allocate".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool has(std::string_view modifier) const;
};

// Takes any spelling, letter case and order. Throws InputError for a combination that PTX forbids.
[[nodiscard]] Policy parse_policy(std::string_view text);

// What a load does once it is compiled, which for cg.nc is not what it says.
[[nodiscard]] bool stays_in_l1(const Policy& policy);
[[nodiscard]] bool evicts_first(const Policy& policy);

// One memory instruction.
struct Access {
  Op op = Op::load;
  Addressing addressing = Addressing::global;
  Policy policy;
  DataType type;
};

// Throws InputError, naming the rule, if the policy cannot go on this instruction on any GPU.
void check_legal(const Access& access);

// Why this architecture lacks the instruction; empty if it has it.
[[nodiscard]] std::string unsupported_reason(const Access& access, int arch);

// "ld.global.cg.u32".
[[nodiscard]] std::string ptx_instruction(const Access& access);

// What the instruction becomes if all that it asks for survives.
[[nodiscard]] std::string sass_opcode(const Access& access);
[[nodiscard]] std::set<std::string> sass_policy_modifiers(const Policy& policy, int arch);

}  // namespace cacheprobe
