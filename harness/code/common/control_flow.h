#pragma once

#include <optional>
#include <set>

#include "code/common/graph.h"

namespace cacheprobe::code {

// Where control goes after an instruction, be it SASS or PTX. A trap neither falls through nor ends.
struct Transfer {
  std::vector<std::size_t> targets = {};  // Indices of instructions.
  bool falls_through = true;
  bool ends = false;   // It ends the thread or the subroutine.
  bool calls = false;  // Its targets are subroutines.
};

struct BasicBlock {
  std::size_t begin = 0;  // Indices into the function's code.
  std::size_t end = 0;
  std::size_t dominator = no_node;
  std::size_t post_dominator = no_node;  // It has none if no path from it reaches the function's end.
  int loop_depth = 0;                    // In a subroutine, the loops round its deepest call count too.
  bool reachable = false;
  bool avoidable = false;  // Some path through the function leaves it out.
};

// The control-flow graph of a function. It takes any code: subroutines, indirect branches and paths that never end.
struct ControlFlow {
  std::vector<BasicBlock> blocks;     // In address order. The last has no code, and stands for the function's end.
  std::vector<std::size_t> block_of;  // By instruction.
  Graph successors;                   // A call's successor is the block that it returns to.
  Graph callees;                      // The subroutines that each block's last instruction calls.

  [[nodiscard]] const BasicBlock& block_at(std::size_t instruction) const { return blocks[block_of[instruction]]; }
  [[nodiscard]] Graph with_calls() const;
  // Whether every path to the instruction `later`, which must be reachable, goes through the instruction `earlier`.
  [[nodiscard]] bool always_precedes(std::size_t earlier, std::size_t later) const;
};

[[nodiscard]] ControlFlow control_flow_of(const std::vector<Transfer>& code);

// Runs a forward data-flow analysis to its fixed point. `visit(block, state, pass_on)` takes the state at a block's
// start and calls `pass_on(blocks, state)` with that at its end. `merge(into, from)` returns whether `into` changed.
template <class State, class Merge, class Visit>
void solve_forward(const ControlFlow& flow, State at_entry, const Merge& merge, const Visit& visit) {
  std::vector<std::optional<State>> at_start(flow.blocks.size());
  at_start.front() = std::move(at_entry);
  std::set<std::size_t> pending{0};
  const auto pass_on = [&](const std::vector<std::size_t>& blocks, const State& state) {
    for (const std::size_t next : blocks) {
      if (!at_start[next] || merge(*at_start[next], state)) pending.insert(next);
      if (!at_start[next]) at_start[next] = state;
    }
  };
  while (!pending.empty()) {
    const std::size_t block = pending.extract(pending.begin()).value();
    visit(block, *at_start[block], pass_on);
  }
}

}  // namespace cacheprobe::code
