#pragma once

#include <bit>
#include <map>

#include "experiment/trace/trace.h"
#include "parts.h"

namespace cacheprobe::test {

// Adds what the instrumented copy would for a request of lanes with these addresses. A full log only counts it.
inline void add_request(Trace& trace, std::uint64_t block, std::uint64_t warp, std::size_t site,
                        const std::vector<std::uint64_t>& addresses, std::uint64_t capacity = trace_capacity) {
  std::map<std::uint64_t, unsigned> lines;
  for (const std::uint64_t address : addresses) lines[address / 128] |= 1U << (address / 32 % 4);
  const bool fits = trace.log.size() < capacity;
  if (fits) trace.log.push_back(block << 32U | warp << 27U | site << 12U | addresses.size() << 6U | lines.size());
  for (const auto& [line, sectors] : lines) {
    if (fits) trace.log.push_back(line << 4U | sectors);
    trace.sites.at(site).sectors += static_cast<unsigned>(std::popcount(sectors));
  }
}

// The addresses of 32 words in a row.
inline std::vector<std::uint64_t> warp_of_words(std::uint64_t first) {
  std::vector<std::uint64_t> addresses(32);
  for (std::size_t lane = 0; lane < addresses.size(); ++lane) addresses[lane] = first + 4 * lane;
  return addresses;
}

}  // namespace cacheprobe::test
