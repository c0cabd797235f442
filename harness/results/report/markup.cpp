#include "results/report/markup.h"

#include "core/support/printable.h"

namespace cacheprobe::results {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(std::string(text))) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      result += "&#" + std::to_string(static_cast<int>(c)) + ";";
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace cacheprobe::results
