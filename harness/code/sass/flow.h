#pragma once

#include "code/sass/control_flow.h"
#include "code/sass/graph.h"

namespace cacheprobe::code {

// What an instruction does to the flow of control, be it SASS or PTX.
struct Transfer {
  std::vector<std::size_t> targets;  // Indices of instructions.
  bool goes_on = true;               // To the next.
  bool ends = false;                 // The thread or the subroutine. A trap neither ends nor goes on.
  bool calls = false;                // Its targets come back.
};

struct Position {
  std::size_t block = 0;
  bool reachable = false;
  int loop_depth = 0;      // In a subroutine, the loops round its deepest call count too.
  bool avoidable = false;  // Some way through the function leaves it out.
};

struct Flow {
  std::vector<BasicBlock> blocks;       // With their extents and successors alone. A call's target is a successor.
  std::vector<Position> positions;      // Of each instruction.
  std::vector<std::size_t> dominators;  // The immediate one of each block that can be reached.
  Graph callees = {};                   // Those of each block's successors that it calls.

  // Whether every way to the instruction `later`, which can be reached, goes through the instruction `earlier`.
  [[nodiscard]] bool always_precedes(std::size_t earlier, std::size_t later) const;
};

// Unlike the audit's, this takes any code: subroutines, indirect branches and paths that never end.
[[nodiscard]] Flow survey_flow(const std::vector<Transfer>& code);

// The labels of the functions that ptxas has put into this one, by the index of their first instructions. It calls
// them $kernel$function, and its own helpers $__internal_0_$helper.
[[nodiscard]] std::map<std::size_t, std::string> subroutines_in(const SassFunction& function);

[[nodiscard]] std::vector<Transfer> transfers_in(const SassFunction& function);

}  // namespace cacheprobe::code
