#include "code/common/source_line.h"

#include <algorithm>
#include <array>

#include "core/support/decimal.h"
#include "core/support/text.h"

namespace cacheprobe::code {

std::string SourceLine::text() const {
  // PTX may have been made on Windows.
  const char* separators = file.starts_with('/') ? "/" : "/\\";
  return line == 0 ? "" : formatted("{}:{}", file.substr(file.find_last_of(separators) + 1), line);
}

bool SourceLine::is_in_toolkit() const {
  // These are how a path goes on after "/include/".
  constexpr std::array folders{"c++/", "cccl/", "crt/", "cub/", "thrust/", "cuda/std/", "cuda/__"};
  constexpr std::array headers{
      "sm_", "curand", "cuda_fp", "cuda_bf16", "cuda_pipeline", "device_atomic_functions", "cooperative_groups"};
  const auto has = [this](const std::string& part) { return file.find(part) != std::string::npos; };
  const auto is_included = [&](const std::string& start) { return has("/include/" + start); };
  return has("-linux/include/") || has("/usr/include/") ||
         (has("/include/") && (std::ranges::any_of(folders, is_included) || std::ranges::any_of(headers, is_included)));
}

SourceLine attributed_line(const SourceLine& helper, const SourceLine& caller) {
  return caller.line == 0 || (helper.is_users_own() && !caller.is_users_own()) ? helper : caller;
}

std::string unescaped_path(std::string_view quoted) {
  std::string path;
  int bytes_to_come = 0;  // The bytes that the current UTF-8 character still lacks.
  while (!quoted.empty()) {
    // ptxas takes the last backslash of a path for the end of its folder, and nvdisasm prints a slash there.
    const bool escapes = quoted.front() == '\\' || (quoted.front() == '/' && bytes_to_come > 0);
    const std::string_view digits = quoted.substr(1, 3);
    if (escapes && digits.size() == 3 && digits.find_first_not_of("01234567") == std::string::npos) {
      const auto byte = static_cast<unsigned char>(*leading_integer<int>(digits, 8));
      const int leading_ones = std::countl_one(byte);
      bytes_to_come = (leading_ones == 1 ? bytes_to_come : leading_ones) - 1;
      path += static_cast<char>(byte);
      quoted.remove_prefix(1 + digits.size());
      continue;
    }
    if (quoted.starts_with("\\\\") || quoted.starts_with("\\\"")) quoted.remove_prefix(1);
    path += quoted.front();
    quoted.remove_prefix(1);
    bytes_to_come = 0;
  }
  return path;
}

}  // namespace cacheprobe::code
