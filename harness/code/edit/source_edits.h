#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/policy/access.h"
#include "core/result/tuning.h"

namespace cacheprobe::code {

// One access of a user's kernel, and the policy that it is to have.
struct WantedHint {
  std::string label;     // As a tuning names the access.
  std::string file;      // A path that can be opened. It may be PTX.
  std::size_t line = 0;  // For an inlined helper, the line that calls it.
  std::string pointer;   // The name of its argument, struct member or variable; empty if it is not known.
  Access access;         // With the wanted policy, and the type of its PTX instructions.
  bool buffer_is_written = false;
  // The position of its argument among the kernel's parameters. With it, `pointer` need not be the source's name.
  std::optional<std::size_t> argument = {};
  // The lines of all the kernel's accesses of this op through this pointer. With them, a later line that has no access
  // of its own, because the compiler reused this one's load, is edited too.
  std::set<std::size_t> lines_with_accesses = {};
  // What the argument points to, as in the kernel's signature: "float4". With it, a template's `T*` gets an intrinsic.
  std::string element_type = {};
  bool is_in_source = true;  // False with no line table: its place is then in code that a compiler made.
  bool is_bulk = false;      // It is a bulk copy or a bulk prefetch, and `access` has only its policy.
};

struct SourceEdits {
  std::vector<Tuning::Edit> edits;  // One for each line, in the order of the source.
  std::string functions;            // What the edited lines call, beside CUDA's intrinsics.
  // The text of each file with its edits, and with its lines where they were. It needs `functions` in front. Empty
  // unless every edit could be worked out.
  std::map<std::string, std::string> edited_files;
};

// The compiler treats an intrinsic as volatile, so edits without any may be faster, though they are longer.
enum class Intrinsics { where_possible, never };

// Reads the files, and changes none.
[[nodiscard]] SourceEdits source_edits(const std::vector<WantedHint>& wanted,
                                       Intrinsics intrinsics = Intrinsics::where_possible);

}  // namespace cacheprobe::code
