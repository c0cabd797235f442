// Makes the copy of a kernel that records its requests.
#pragma once

#include <string>
#include <vector>

#include "experiment/trace/sites.h"

namespace cacheprobe::experiment {

// The memory that the copy writes to, in words of 64 bits: how many words of the log have been claimed, each site's
// sectors, and then the log. A request that starts within the capacity is written whole. All before the log starts as
// 0.
struct TraceLayout {
  std::size_t sites = 0;
  std::uint64_t capacity = trace_capacity;

  [[nodiscard]] static std::uint64_t sectors_word(std::size_t site) { return 1 + std::uint64_t{site}; }
  [[nodiscard]] std::uint64_t log_word() const { return sectors_word(sites); }
  [[nodiscard]] std::uint64_t words() const { return log_word() + capacity + longest_request_words; }
};

// The module, in which each site first records its request in the memory at `address`.
[[nodiscard]] std::string instrumented_ptx(const KernelSource& source, const std::vector<PlannedSite>& sites,
                                           const TraceLayout& layout, std::uint64_t address);

// The same, assembled. It has no audit, as it is never measured. Throws Unavailable.
[[nodiscard]] Variant instrumented_variant(const KernelSource& source, const std::vector<PlannedSite>& sites,
                                           const TraceLayout& layout, std::uint64_t address);

}  // namespace cacheprobe::experiment
