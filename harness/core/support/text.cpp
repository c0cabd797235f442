#include "core/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <locale>

namespace cacheprobe::inline core {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t substituted = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, substituted});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string vformatted(fmt::string_view format, fmt::format_args arguments) { return fmt::vformat(format, arguments); }

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = std::tolower(c, std::locale::classic());
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) text += separator;
    text += piece;
  }
  return text;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates) {
  constexpr std::size_t longest_compared = 200;
  constexpr std::size_t longest_list = 40;
  const std::string wanted = lowercase(typed.substr(0, longest_compared));
  const std::string* best = nullptr;
  std::size_t best_distance = std::max<std::size_t>(1, wanted.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const std::string lower = lowercase(candidate);
    std::size_t distance = edit_distance(wanted, lower);
    // A name with a part left off, such as `no_allocate` or `l1_hit`, is as near as one slip of the finger.
    if (wanted.size() >= 4 && (lower.starts_with(wanted) || lower.ends_with(wanted))) {
      distance = std::min<std::size_t>(distance, 1);
    }
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  if (best != nullptr) return formatted("did you mean `{}`?", *best);
  if (candidates.empty() || candidates.size() > longest_list) return "nothing known is spelled like it";
  return "expected one of: " + joined(candidates, ", ");
}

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

bool is_padded_group(std::string_view word) {
  return word.starts_with('0') && std::min(word.find_first_not_of("0123456789"), word.size()) == 3;
}

std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return formatted("{:016x}", hash);
}

std::string digest_of_lines(std::string text) {
  std::erase(text, '\r');
  return digest(text);
}

}  // namespace cacheprobe::inline core
