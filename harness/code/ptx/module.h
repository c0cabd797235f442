#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "code/sass/source_line.h"

namespace cacheprobe::code {

// Offsets are taken modulo this, so that their sums cannot overflow.
constexpr long long offset_span = 1LL << 40U;

// [%rd1+16]
struct PtxAddress {
  std::string base;
  long long offset = 0;
};

// Who chose an instruction. Inline PTX, and PTX that no compiler has signed, is the user's or a toolkit header's.
enum class PtxAuthor { user, toolkit, compiler };

struct PtxInstruction {
  std::size_t number = 0;  // Its line in the marked text's line table.
  SourceLine place;        // For an inlined helper, the line that calls it.
  std::string guard;
  std::string opcode;  // "ld.global.cg.u32".
  std::vector<std::string> operands;
  std::vector<std::size_t> targets = {};  // Of a branch, as indices in its function.
  PtxAuthor author = PtxAuthor::user;
  bool stops = false;  // It is a trap, or calls a function that does not return.

  // None if it has no address. Of a copy's two, the one that is not in shared memory.
  [[nodiscard]] std::optional<PtxAddress> global_address() const;
};

struct PtxModule {
  // The same code, with a line table that gives each instruction a line of its own. ptxas carries that table through
  // to the SASS, which shows what it made of each.
  std::string marked;
  std::string target;  // "sm_90a".
  std::map<std::string, std::vector<PtxInstruction>> functions;
  std::map<std::string, std::vector<std::string>> parameters;  // The names of each kernel's.
  std::set<std::string> global_variables;
  // From each of these lines of the PTX on: the line of source that it was written on, be that in a helper.
  std::map<std::size_t, SourceLine> written_at;
};

// Instructions with no line information of their own get their line in `origin`, or no line if that is empty. It does
// not check the PTX.
[[nodiscard]] PtxModule parse_ptx(std::string_view text, const std::string& origin);

// The registers, symbols and numbers in an operand such as {%r1,%r2} or [%rd1+4].
[[nodiscard]] std::vector<std::string> names_within(const std::string& operand);

}  // namespace cacheprobe::code
