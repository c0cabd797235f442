#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "core/policy/data_type.h"
#include "core/policy/policy.h"

namespace cacheprobe::inline core {

enum class Addressing { global, generic };
constexpr auto spellings(Addressing /*unused*/) { return std::array{"global", "generic"}; }

// One memory instruction.
struct Access {
  Op op = Op::load;
  Addressing addressing = Addressing::global;
  Policy policy;
  DataType type;
  double fraction = 1;     // The share of the accesses that a cache hint applies to.
  bool may_use_l1 = true;  // False on a GPU whose L1 is opt-in, unless the launch has opted in.

  [[nodiscard]] const Operation& does() const { return operation(op); }
  [[nodiscard]] bool loads() const { return does().loads(); }
};

// Which rule keeps the policy off this instruction on every GPU; empty if none does.
[[nodiscard]] std::string broken_rule(const Access& access);

// Why a generated stream cannot have this type under its operation; empty if it can.
[[nodiscard]] std::string unfit_type_reason(const Access& access);

// The bytes of its `L2::` prefetch size, or 0. For a tensor copy that is the L2 promotion of its tensor map.
[[nodiscard]] std::uint32_t prefetch_bytes(const Policy& policy);

// Why this architecture lacks the instruction; empty if it has it.
[[nodiscard]] std::string unsupported_reason(const Access& access, int arch);

// The opcode with its modifiers and type: "ld.global.cg.u32".
[[nodiscard]] std::string ptx_instruction(const Access& access);

// The createpolicy that writes the access's cache hint to `destination`, without its semicolon; empty if it has none.
[[nodiscard]] std::string ptx_createpolicy(const Access& access, const std::string& destination);

// An `L2::` priority as the hardware holds it.
struct Hint {
  std::string priority;  // "L2::evict_last".
  int sixteenths = 16;

  [[nodiscard]] std::string text() const;
  bool operator==(const Hint&) const = default;
};

[[nodiscard]] std::optional<Hint> hint_of(const Access& access);

// All that tells one machine instruction from another, but for its width.
struct SassForm {
  std::string opcode;
  std::set<std::string> modifiers;
  std::optional<Hint> hint = {};
  // What its policy adds outside the instruction: an ordering's fence, or the promotion in a tensor map.
  std::string beside = {};

  [[nodiscard]] std::string text() const;
  bool operator==(const SassForm&) const = default;
};

// Whether the line that the access loads is in L1 afterwards.
[[nodiscard]] bool stays_in_l1(const Access& access, int arch);

// Whether the access would be the same machine instruction under that policy.
[[nodiscard]] bool compiles_alike(const Access& access, const Policy& policy, int arch);

// Kepler and Maxwell have fewer instructions than PTX has cache operators. This is the plainer policy that has the
// same.
[[nodiscard]] std::optional<Policy> compiles_as_another(const Access& access, int arch);

// The access as ptxas is known to change it. It drops the cg of cg.nc, and the ordering of a relaxed load with
// L1::evict_first. For sm_80 alone, it turns L2::256B into L2::128B on a load that is .nc or STRONG. From sm_70 to
// sm_75 an L1 priority widens relaxed.cta to relaxed.sys. Before those, it is the policy of compiles_as_another().
[[nodiscard]] Access as_compiled(Access access, int arch);

// What the instruction becomes if all that it asks for survives.
[[nodiscard]] SassForm sass_form(const Access& access, int arch);

}  // namespace cacheprobe::inline core
