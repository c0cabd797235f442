#include "core/support/suggestion.h"

#include <algorithm>

#include "core/support/text.h"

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
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates) {
  constexpr std::size_t longest_compared = 200;
  constexpr std::size_t longest_list = 40;
  const std::string wanted = lowercase(typed.substr(0, longest_compared));
  const std::string* best = nullptr;
  std::size_t best_distance = std::max<std::size_t>(1, wanted.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const std::string lower = lowercase(candidate);
    std::size_t distance = edit_distance(wanted, lower);
    // A name with a part left off, such as `no_allocate` or `l1_hit`, counts as one typing mistake.
    if (wanted.size() >= 4 && (lower.starts_with(wanted) || lower.ends_with(wanted)))
      distance = std::min<std::size_t>(distance, 1);
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  if (best != nullptr) return formatted("did you mean `{}`?", *best);
  if (candidates.empty() || candidates.size() > longest_list) return "nothing known is spelled like it";
  return "expected one of: " + joined(candidates, ", ");
}

}  // namespace cacheprobe::inline core
