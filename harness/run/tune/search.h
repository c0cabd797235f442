#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/result/tuning.h"
#include "run/tune/candidates.h"

namespace cacheprobe::run {

// All that the search needs of a GPU.
class CandidateTimer {
 public:
  virtual ~CandidateTimer() = default;

  // Microseconds, a row for each candidate and a column for each repeat. In a repeat every candidate runs once, so that
  // drift falls on all alike. The row is empty for a kernel that does not compile or that fails its audit.
  [[nodiscard]] virtual std::vector<std::vector<double>> time(const std::vector<Assignment>& candidates,
                                                              std::size_t repeats) = 0;

  // Whether the search should stop looking and settle on what it has.
  [[nodiscard]] virtual bool out_of_time() const = 0;
};

// `baseline` and `other` are the times of the same repeats.
[[nodiscard]] Gain gain_between(const std::vector<double>& baseline, const std::vector<double>& other);

struct SearchResult {
  Tuning tuning;
  std::optional<Assignment> winner;  // None unless one is surely faster than the baseline.
};

// Starts from the accesses' own policies. Throws std::runtime_error if those cannot be timed.
[[nodiscard]] SearchResult search_policies(const std::vector<TunableAccess>& accesses, CandidateTimer& timer);

}  // namespace cacheprobe::run
