#include "model/coalescer.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "plan/traffic.h"

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr uint64_t endless = std::numeric_limits<uint64_t>::max();

// The driver hands out whole 2 MiB pages. Buffers lie further apart than any can be long.
uint64_t buffer_base(uint64_t stream) { return (stream << 42U) + (stream * 37 << 21U); }

uint64_t run_of(const Addresses& at) {
  if (at.pattern == Pattern::chase) return 1;
  if (at.stride > sector_bytes) return 1;
  return at.pattern == Pattern::random ? at.record / at.stride : endless;
}

// Gathers byte ranges into distinct lines.
class Gatherer {
 public:
  Gatherer(WarpRequest& request, unsigned line_shift) : request_(request), line_shift_(line_shift) {}

  void add(uint64_t low, uint64_t high) {
    const uint64_t within = (uint64_t{1} << line_shift_) - 1;
    for (; low <= high; low = (low | within) + 1) {
      const uint64_t first = (low & within) / sector_bytes;
      const uint64_t last = (std::min(high, low | within) & within) / sector_bytes;
      add_line(low >> line_shift_, static_cast<Sectors>((2U << last) - (1U << first)));
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  void add_line(uint64_t line, Sectors sectors) {
    const uint64_t bit = uint64_t{1} << (line % 64);
    uint64_t& word = seen_[static_cast<std::size_t>(line / 64 % seen_.size())];
    if ((word & bit) != 0) {
      for (std::size_t i = size_; i-- > 0;) {
        if (request_[i].line != line) continue;
        request_[i].sectors |= sectors;
        return;
      }
    }
    word |= bit;
    request_[size_++] = {line, sectors};
  }

  WarpRequest& request_;
  unsigned line_shift_;
  std::size_t size_ = 0;
  std::array<uint64_t, 4> seen_{};  // A filter that spares most lines the search.
};

}  // namespace

Coalescer::Coalescer(const Point& point, std::size_t stream, uint32_t line_bytes)
    : walk_(point.streams.at(stream).addresses, make_schedule(point)),
      base_(buffer_base(stream)),
      line_shift_(static_cast<unsigned>(std::countr_zero(line_bytes))),
      run_(run_of(point.streams[stream].addresses)) {}

std::size_t Coalescer::coalesce(uint64_t first, uint32_t lanes, WarpRequest& request) const {
  Gatherer gatherer(request, line_shift_);
  for (uint64_t lane = 0; lane < lanes;) {
    const uint64_t position = walk_.position(first + lane);
    const uint64_t low = base_ + walk_.offset_at(position);
    uint64_t more = 0;
    if (run_ > 1) {
      const uint64_t into_run = run_ == endless ? 0 : ptx::modulo<ptx::u64>(position, walk_.layout().record);
      more = std::min(lanes - lane, run_ - into_run) - 1;
      if (more > 0 && walk_.position(first + lane + more) != position + more) more = 0;  // The stream wraps here.
    }
    gatherer.add(low, more == 0 ? low : base_ + walk_.offset_at(position + more));
    lane += more + 1;
  }
  return gatherer.size();
}

}  // namespace cacheprobe::model
