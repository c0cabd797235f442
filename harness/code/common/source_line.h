#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cacheprobe::code {

struct SourceLine {
  std::string file;
  std::size_t line = 0;  // 0 if it is not known.

  // "kernels.cu:12"; empty if it is not known.
  [[nodiscard]] std::string text() const;
  // Whether it is in a header of the CUDA Toolkit, or of the system.
  [[nodiscard]] bool is_in_toolkit() const;
  [[nodiscard]] bool is_users_own() const { return line > 0 && !is_in_toolkit(); }
};

// The line that stands for code of `helper` which was inlined at `caller`. That is the caller's, unless only the helper
// is the user's, as with a lambda in one of CUB's kernels.
[[nodiscard]] SourceLine attributed_line(const SourceLine& helper, const SourceLine& caller);

// PTX and a cubin's line table hold a path as C would quote it: "caf\303\251.cu" for café.cu.
[[nodiscard]] std::string unescaped_path(std::string_view quoted);

}  // namespace cacheprobe::code
