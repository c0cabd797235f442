#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "plan/walk.h"

namespace cacheprobe {

constexpr std::uint64_t sector_bytes = 32;

// What a stream asks of L1, by exact arithmetic.
struct Traffic {
  std::uint64_t instructions = 0;    // Warp-level requests with an active thread.
  std::uint64_t sectors = 0;         // Distinct in each request.
  std::uint64_t distinct_bytes = 0;  // Likewise.
  std::uint64_t requested_bytes = 0;

  void add(const Traffic& other, std::uint64_t times = 1) {
    instructions += times * other.instructions;
    sectors += times * other.sectors;
    distinct_bytes += times * other.distinct_bytes;
    requested_bytes += times * other.requested_bytes;
  }
  bool operator==(const Traffic&) const = default;
};

// Remembers its answers, since the points of a policy sweep all have the same traffic.
class TrafficCounter {
 public:
  // For each stream, over the measured passes of the whole grid.
  [[nodiscard]] std::vector<Traffic> count(const Point& point);

 private:
  std::map<std::tuple<Addresses, Schedule, int>, Traffic> passes_;
};

[[nodiscard]] Traffic total_traffic(const Point& point, const std::vector<Traffic>& streams, Op op);

}  // namespace cacheprobe
