#include "core/support/number_text.h"

#include <array>
#include <cmath>

#include "core/support/text.h"

namespace cacheprobe::inline core {

std::string bytes_text(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; std::abs(bytes) >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return formatted("{:.4g} {}", bytes, units.at(unit));
}

std::string count_text(double count) {
  std::string text = formatted("{:.0f}", std::abs(count));
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return count <= -0.5 ? "-" + text : text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return formatted("{} {}{}", count_text(static_cast<double>(count)), noun, count == 1 ? "" : "s");
}

std::string rows_text(const std::vector<std::size_t>& rows, std::size_t most_runs) {
  std::vector<std::string> runs;
  for (std::size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
    if (runs.size() == most_runs) return joined(runs, ", ") + ", ...";
    while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
    runs.push_back(end - begin == 1 ? std::to_string(rows[begin]) : formatted("{}-{}", rows[begin], rows[end - 1]));
  }
  return joined(runs, ", ");
}

}  // namespace cacheprobe::inline core
