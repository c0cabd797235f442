#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/support/parallel.h"
#include "core/support/sizes.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::experiment {

// What a stream asks of L1, by exact arithmetic.
struct Traffic {
  std::uint64_t instructions = 0;    // Warp-level requests with an active thread.
  std::uint64_t sectors = 0;         // The distinct sectors of each request, added up.
  std::uint64_t distinct_bytes = 0;  // The distinct bytes of each request, added up.
  std::uint64_t requested_bytes = 0;
  std::uint64_t transactions = 0;  // These two are counted only on compute capability 1.x.
  std::uint64_t transaction_bytes = 0;
  std::uint64_t repeated_sectors = 0;  // What a texture looks up beyond `sectors`: see repeated_sectors().

  // The share of the bytes moved that were asked for.
  [[nodiscard]] double efficiency() const {
    return static_cast<double>(distinct_bytes) /
           static_cast<double>(transactions > 0 ? transaction_bytes : sectors * sector_bytes);
  }

  void add(const Traffic& other, std::uint64_t times = 1) {
    instructions += times * other.instructions;
    sectors += times * other.sectors;
    distinct_bytes += times * other.distinct_bytes;
    requested_bytes += times * other.requested_bytes;
    transactions += times * other.transactions;
    transaction_bytes += times * other.transaction_bytes;
    repeated_sectors += times * other.repeated_sectors;
  }
  bool operator==(const Traffic&) const = default;
};

// Remembers its answers, since the points of a policy sweep all have the same traffic.
class TrafficCounter {
 public:
  // The traffic of each stream, over the measured passes of the whole grid.
  [[nodiscard]] std::vector<Traffic> count(const Point& point, const Heartbeat& heartbeat = {});

 private:
  std::map<std::tuple<Addresses, Schedule, bool>, Traffic> passes_;
};

// The sum over those streams of the workload that `wanted` picks. `streams` has an entry for every stream of the point.
[[nodiscard]] Traffic total_traffic(const Workload& workload, const std::vector<Traffic>& streams,
                                    bool (Stream::*wanted)() const);

// The sectors of index tables that the measured passes read.
[[nodiscard]] std::uint64_t table_sectors(const Phase& phase);

// How a warp's accesses reach memory. Each takes their byte offsets in lane order, all aligned to `width`, and may
// reorder them.

// From compute capability 2.0 on, a request is the distinct sectors that its accesses touch.
[[nodiscard]] Traffic sector_request(std::span<std::uint64_t> offsets, std::uint64_t width);

// How often a texture fetch looks a sector up again. By Hopper's counters it goes in groups of 8 lanes, or of 4 with 16
// bytes each.
[[nodiscard]] std::uint64_t repeated_sectors(std::span<std::uint64_t> offsets, std::uint64_t width);

// Compute capability 1.2 and 1.3: each half-warp makes a transaction for every segment that it touches, and halves it,
// down to 32 bytes, for as long as it uses one half alone. Sectors are counted for each half-warp too.
[[nodiscard]] Traffic half_warp_request(std::span<std::uint64_t> offsets, std::uint64_t width);

}  // namespace cacheprobe::experiment
