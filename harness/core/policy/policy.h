#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/policy/table.h"

namespace cacheprobe::inline core {

struct Policy {
  std::vector<const Modifier*> modifiers;  // Rows of the policy table, in PTX's order.
  std::optional<Op> spelled_for = {};      // `__ldcg` and `st.global.cg` say which they are; `cg` does not.

  // The one spelling that results use: "default", "nc.L1::no_allocate".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool has(std::string_view modifier) const;

  // Null if the slot is empty.
  [[nodiscard]] const Modifier* in(Slot slot) const;

  // Whether it has an ordering that reaches beyond the block.
  [[nodiscard]] bool is_coherent() const;
  // An acquire that does empties the SM's L1.
  [[nodiscard]] bool empties_l1() const { return is_coherent() && in(Slot::ordering)->acquires(); }
  [[nodiscard]] bool releases() const { return in(Slot::ordering) != nullptr && in(Slot::ordering)->releases(); }
  [[nodiscard]] bool fences() const { return in(Slot::ordering) != nullptr && in(Slot::ordering)->fences(); }
};

// Takes any spelling, letter case and order. Throws InputError for a combination that PTX forbids.
[[nodiscard]] Policy parse_policy(std::string_view text);

// Which rule of PTX two of the modifiers break together; empty if none do.
[[nodiscard]] std::string clash_in(const Policy& policy);

// Every choice of at most one row for each slot, legal or not, the shortest first. It leaves out the orderings that
// fence, which no mnemonic shows and no search may add.
[[nodiscard]] std::vector<Policy> all_combinations();

// These say what a load does once it is compiled. ptxas drops the cg of cg.nc, so that one stays in L1.
[[nodiscard]] bool stays_in_l1(const Policy& policy);
[[nodiscard]] bool evicts_first(const Policy& policy);

}  // namespace cacheprobe::inline core
