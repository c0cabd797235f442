#include "experiment/streams/traffic.h"

#include <mutex>
#include <numeric>

#include "core/support/memo.h"

namespace cacheprobe::experiment {
namespace {

using std::uint64_t;

// A shuffle of whole sectors changes which sectors a request touches, but never how many.
bool shuffles_whole_sectors(const Addresses& at) {
  return at.stride >= sector_bytes || (at.record % sector_bytes == 0 && at.offset % sector_bytes == 0);
}

// Whether every request is of whole warps that lie in one record, or in whole rows of one tile, on whole sectors.
bool gathers_whole_sectors(const Addresses& at, const Schedule& schedule) {
  const auto whole_warps = [](uint64_t count) { return count % ptx::warp_size == 0; };
  if (!whole_warps(at.accesses) || !whole_warps(schedule.block_threads) || at.offset % sector_bytes != 0) return false;
  if (at.pattern != matrix_pattern) return whole_warps(at.gathered_elements());
  const MatrixShape& shape = at.matrix;
  return shape.tile_width % sector_bytes == 0 && shape.pitch % sector_bytes == 0 &&
         whole_warps(shape.tile_width / at.width * shape.tile_rows);
}

Addresses cheapest_equivalent(Addresses at, const Schedule& schedule) {
  if (gathers_whole_sectors(at, schedule)) {
    return {.size = ptx::warp_size * at.stride,
            .stride = at.stride,
            .accesses = at.accesses,
            .width = at.width,
            .run = at.run,
            .by_texture = at.by_texture};
  }
  if (at.pattern == Pattern::random && shuffles_whole_sectors(at)) at.pattern = Pattern::linear;
  return at;
}

// Counts one pass. A row is one step of one block: `block_threads` consecutive accesses, cut into warps.
class PassCounter {
 public:
  PassCounter(const Addresses& addresses, const Schedule& schedule, bool half_warps, Heartbeat heartbeat = {})
      : addresses_(half_warps ? addresses : cheapest_equivalent(addresses, schedule)),
        schedule_(schedule),
        walk_(addresses_, schedule),
        half_warps_(half_warps),
        heartbeat_(std::move(heartbeat)) {}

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

  // Until a linear or broadcast stream first wraps, its alignment to the lines repeats every 32 × 128 rows.
  [[nodiscard]] Traffic first_rows(uint64_t rows) const {
    constexpr uint64_t repeat = uint64_t{ptx::warp_size} * ptx::line_bytes;
    const uint64_t unwrapped =
        ordered() ? std::min<uint64_t>(rows, walk_.layout().cycle.value / schedule_.block_threads) : 0;
    Traffic total = rows_between(unwrapped - unwrapped % repeat, rows);
    if (unwrapped >= repeat) total.add(rows_between(0, repeat), unwrapped / repeat);
    return total;
  }

  [[nodiscard]] bool ordered() const {
    return addresses_.regular() && (addresses_.pattern == Pattern::linear || addresses_.pattern == Pattern::broadcast);
  }

  [[nodiscard]] Traffic rows_between(uint64_t first, uint64_t last) const {
    Traffic total;
    std::mutex mutex;
    const uint64_t width = schedule_.block_threads;
    const auto add_range = [&](uint64_t begin, uint64_t end) {
      Traffic part;
      for (uint64_t r = (begin + width - 1) / width; r * width < end; ++r) part.add(row(first + r));
      const std::scoped_lock lock(mutex);
      total.add(part);
    };
    parallel_ranges((last - first) * width, add_range, heartbeat_);
    return total;
  }

  [[nodiscard]] Traffic row(uint64_t index) const {
    const uint64_t end = std::min(schedule_.accesses, (index + 1) * schedule_.block_threads);
    Traffic total;
    for (uint64_t first = index * schedule_.block_threads; first < end; first += ptx::warp_size)
      total.add(request(first, std::min<uint64_t>(ptx::warp_size, end - first)));
    return total;
  }

  [[nodiscard]] Traffic request(uint64_t first, uint64_t lanes) const {
    if (addresses_.run > 0) return bulk_request(first, lanes);
    const uint64_t start = walk_.position(first);
    if (half_warps_ || addresses_.by_texture || !ordered() || walk_.position(first + lanes - 1) != start + lanes - 1)
      return scattered_request(first, lanes);
    const uint64_t low = walk_.offset_at(start);
    const uint64_t high = walk_.offset_at(start + lanes - 1);
    const uint64_t elements = addresses_.pattern == Pattern::linear ? lanes : (low == high ? 1 : 2);
    const uint64_t sectors =
        addresses_.stride >= sector_bytes ? elements : high / sector_bytes - low / sector_bytes + 1;
    return {.instructions = 1,
            .sectors = sectors,
            .distinct_bytes = elements * addresses_.width,
            .requested_bytes = lanes * addresses_.width};
  }

  // TMA reads each run for itself, even where two share a sector.
  [[nodiscard]] Traffic bulk_request(uint64_t first, uint64_t lanes) const {
    const uint64_t bytes = lanes * addresses_.width;
    Traffic traffic{.instructions = 1, .distinct_bytes = bytes, .requested_bytes = bytes};
    for (uint64_t lane = 0; lane < lanes; lane += addresses_.run) {
      const uint64_t start = walk_.offset_at(walk_.position(first + lane)) % sector_bytes;
      traffic.sectors += (start + addresses_.run * addresses_.width + sector_bytes - 1) / sector_bytes;
    }
    return traffic;
  }

  [[nodiscard]] Traffic scattered_request(uint64_t first, uint64_t lanes) const {
    Walk::WarpOffsets offsets = walk_.warp_offsets(first);
    const std::span active(offsets.data(), static_cast<std::size_t>(lanes));
    if (half_warps_) return half_warp_request(active, addresses_.width);
    Traffic traffic = sector_request(active, addresses_.width);
    if (addresses_.by_texture) traffic.repeated_sectors = repeated_sectors(active, addresses_.width);
    return traffic;
  }

  Addresses addresses_;
  Schedule schedule_;
  Walk walk_;
  bool half_warps_;
  Heartbeat heartbeat_;
};

}  // namespace

std::vector<Traffic> TrafficCounter::count(const Point& point, const Heartbeat& heartbeat) {
  const bool half_warps = point.target && !point.target->has_caches();
  std::vector<Traffic> streams(point.streams.size());
  for (const Phase& phase : point.phases()) {
    for (const Stream& stream : phase.streams) {
      const Schedule schedule = schedule_of(phase, stream);
      const Traffic& pass = remembered(passes_, {stream.addresses, schedule, half_warps}, [&] {
        return PassCounter(stream.addresses, schedule, half_warps, heartbeat).count();
      });
      streams[stream.index].add(pass, schedule.copies * phase.launch.passes);
    }
  }
  return streams;
}

Traffic total_traffic(const Workload& workload, const std::vector<Traffic>& streams, bool (Stream::*wanted)() const) {
  Traffic total;
  for (const Stream& stream : workload.streams) {
    if ((stream.*wanted)()) total.add(streams.at(stream.index));
  }
  return total;
}

uint64_t table_sectors(const Phase& phase) {
  uint64_t sectors = 0;
  for (const Stream& stream : phase.streams) {
    const Addresses& at = stream.addresses;
    if (!at.indices) continue;
    const Schedule schedule = schedule_of(phase, stream);
    sectors += PassCounter(at.table(), schedule, false).count().sectors * schedule.copies * phase.launch.passes;
  }
  return sectors;
}

}  // namespace cacheprobe::experiment
