#pragma once

#include <string>
#include <vector>

#include "core/result/readings.h"
#include "core/support/progress.h"
#include "measuring/executor.h"

namespace cacheprobe::measuring {

// The counters that are read first, of those that the chip has.
[[nodiscard]] std::vector<std::string> hit_counters(const std::function<bool(const std::string&)>& exists);

// Those, and the others that most runs read, as they are read together.
[[nodiscard]] std::vector<std::vector<std::string>> usual_groups(const std::function<bool(const std::string&)>& exists);

// The phases of a job from `begin` up to `end`: what a launch that stops at the one counts beyond one that stops at the
// other.
struct Span {
  const Job* job = nullptr;
  std::size_t begin = 0;
  std::size_t end = 1;
};

// Reads the counters of all the spans, many to a batch.
[[nodiscard]] std::vector<Readings> read_counters(CounterSource& source, const std::vector<Span>& spans,
                                                  const Progress& progress);

// Whether a kernel that is not ours prefetches enough to move its L2 hit rate. It is true where the chip cannot tell.
[[nodiscard]] bool makes_prefetches(CounterSource& source, const Job& job);

}  // namespace cacheprobe::measuring
