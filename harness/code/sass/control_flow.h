#pragma once

#include <cstddef>
#include <stdexcept>
#include <vector>

#include "code/sass/listing.h"

namespace cacheprobe::code {

struct BasicBlock {
  std::size_t begin = 0;  // Indices into the function's code.
  std::size_t end = 0;
  std::vector<std::size_t> successors;
  bool reachable = false;
  int loop_depth = 0;
  std::vector<std::size_t>
      deciders;  // The blocks whose last instruction decides, at any remove, whether this one runs.
};

// The code does something that the audit cannot follow, such as an indirect branch.
class Unauditable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Such a call is no edge of the control flow: it comes back.
[[nodiscard]] bool calls_subroutine(const Instruction& instruction);

// The index of the instruction that a branch or a call goes to. Throws Unauditable.
[[nodiscard]] std::size_t branch_target(const SassFunction& function, const Instruction& branch);

// In address order, the entry first. One more, with no code, stands last for the function's end. Throws Unauditable.
[[nodiscard]] std::vector<BasicBlock> analyse_control_flow(const SassFunction& function);

}  // namespace cacheprobe::code
