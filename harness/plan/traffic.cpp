#include "plan/traffic.h"

#include <array>
#include <mutex>
#include <numeric>

#include "support/memo.h"
#include "support/parallel.h"

namespace cacheprobe {
namespace {

using std::uint64_t;

// A shuffle of whole sectors changes which sectors a request touches, but never how many.
bool shuffles_whole_sectors(const Addresses& at) {
  return at.stride >= sector_bytes || (at.record % sector_bytes == 0 && at.offset % sector_bytes == 0);
}

Addresses cheapest_equivalent(Addresses at) {
  if (at.pattern == Pattern::random && shuffles_whole_sectors(at)) at.pattern = Pattern::linear;
  return at;
}

// Counts one pass. A row is one step of one block: `block_threads` consecutive accesses, cut into warps.
class PassCounter {
 public:
  PassCounter(const Addresses& addresses, const Schedule& schedule, int width)
      : addresses_(cheapest_equivalent(addresses)),
        schedule_(schedule),
        walk_(addresses_, schedule),
        width_(static_cast<uint64_t>(width)) {}

  [[nodiscard]] Traffic count() const {
    const uint64_t rows = schedule_.accesses / schedule_.block_threads;
    const uint64_t period = row_period();
    Traffic total = first_rows(rows % period);
    if (rows >= period) total.add(first_rows(period), rows / period);
    total.add(row(rows));  // The last one may be partial, or empty.
    return total;
  }

 private:
  // After this many rows the counts repeat.
  [[nodiscard]] uint64_t row_period() const {
    const uint64_t period = walk_.layout().period.value;
    if (addresses_.pattern != Pattern::chase) return period / std::gcd(period, schedule_.block_threads);
    const uint64_t blocks = schedule_.threads / schedule_.block_threads;
    return addresses_.stride >= sector_bytes ? blocks
                                             : blocks * std::min(period, schedule_.accesses / schedule_.threads + 1);
  }

  // Until an ordered stream first wraps, its rows fall on the sectors alike every 32 × 32 rows.
  [[nodiscard]] Traffic first_rows(uint64_t rows) const {
    constexpr uint64_t alike = uint64_t{ptx::warp_size} * sector_bytes;
    const uint64_t unwrapped =
        ordered() ? std::min<uint64_t>(rows, walk_.layout().cycle.value / schedule_.block_threads) : 0;
    Traffic total = rows_between(unwrapped - unwrapped % alike, rows);
    if (unwrapped >= alike) total.add(rows_between(0, alike), unwrapped / alike);
    return total;
  }

  [[nodiscard]] bool ordered() const {
    return addresses_.pattern == Pattern::linear || addresses_.pattern == Pattern::broadcast;
  }

  [[nodiscard]] Traffic rows_between(uint64_t first, uint64_t last) const {
    Traffic total;
    std::mutex mutex;
    const uint64_t width = schedule_.block_threads;
    parallel_ranges((last - first) * width, [&](uint64_t begin, uint64_t end) {
      Traffic part;
      for (uint64_t r = (begin + width - 1) / width; r * width < end; ++r) part.add(row(first + r));
      const std::lock_guard lock(mutex);
      total.add(part);
    });
    return total;
  }

  [[nodiscard]] Traffic row(uint64_t index) const {
    const uint64_t end = std::min(schedule_.accesses, (index + 1) * schedule_.block_threads);
    Traffic total;
    for (uint64_t first = index * schedule_.block_threads; first < end; first += ptx::warp_size) {
      total.add(request(first, std::min<uint64_t>(ptx::warp_size, end - first)));
    }
    return total;
  }

  [[nodiscard]] Traffic request(uint64_t first, uint64_t lanes) const {
    const uint64_t start = walk_.position(first);
    if (!ordered() || walk_.position(first + lanes - 1) != start + lanes - 1) return scattered_request(first, lanes);
    const uint64_t low = walk_.offset_at(start);
    const uint64_t high = walk_.offset_at(start + lanes - 1);
    const uint64_t elements = addresses_.pattern == Pattern::linear ? lanes : (low == high ? 1 : 2);
    const uint64_t sectors =
        addresses_.stride >= sector_bytes ? elements : high / sector_bytes - low / sector_bytes + 1;
    return {1, sectors, elements * width_, lanes * width_};
  }

  // An aligned access never straddles two sectors.
  [[nodiscard]] Traffic scattered_request(uint64_t first, uint64_t lanes) const {
    std::array<uint64_t, ptx::warp_size> offsets{};
    for (std::size_t lane = 0; lane < lanes; ++lane) offsets[lane] = walk_.offset_at(walk_.position(first + lane));
    std::sort(offsets.begin(), offsets.begin() + static_cast<std::ptrdiff_t>(lanes));
    Traffic traffic{1, 1, width_, lanes * width_};
    for (std::size_t lane = 1; lane < lanes; ++lane) {
      if (offsets[lane] != offsets[lane - 1]) traffic.distinct_bytes += width_;
      if (offsets[lane] / sector_bytes != offsets[lane - 1] / sector_bytes) ++traffic.sectors;
    }
    return traffic;
  }

  Addresses addresses_;
  Schedule schedule_;
  Walk walk_;
  uint64_t width_;
};

}  // namespace

std::vector<Traffic> TrafficCounter::count(const Point& point) {
  const Schedule schedule = make_schedule(point);
  std::vector<Traffic> streams;
  for (const Stream& stream : point.streams) {
    const int width = stream.access.type.bytes();
    const Traffic& pass = remembered(passes_, {stream.addresses, schedule, width},
                                     [&] { return PassCounter(stream.addresses, schedule, width).count(); });
    streams.emplace_back().add(pass, schedule.copies * point.launch.passes);
  }
  return streams;
}

Traffic total_traffic(const Point& point, const std::vector<Traffic>& streams, Op op) {
  Traffic total;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (point.streams[i].access.op == op) total.add(streams[i]);
  }
  return total;
}

}  // namespace cacheprobe
