#include "model/coalescer.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "experiment/streams/traffic.h"

namespace cacheprobe::model {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr uint64_t endless = std::numeric_limits<uint64_t>::max();

uint64_t run_of(const experiment::Addresses& at) {
  if (at.pattern == Pattern::chase || !at.regular()) return 1;
  if (at.stride > sector_bytes) return 1;
  return at.pattern == Pattern::random ? at.record / at.stride : endless;
}

uint64_t unwrapped_accesses(const experiment::Phase& phase, const experiment::Stream& stream,
                            const ptx::Layout& layout) {
  if (stream.chases() && experiment::make_schedule(phase).threads > 1) return 0;
  return std::min(layout.period.value, layout.cycle.value);
}

Sectors sector_of(uint64_t byte, unsigned line_shift) {
  return static_cast<Sectors>(1U << (byte & ((uint64_t{1} << line_shift) - 1)) / sector_bytes);
}

// The lines of the bytes from `low` to `high`. Returns how many there are.
inline std::size_t split_range(uint64_t low, uint64_t high, unsigned line_shift, WarpRequest& request) {
  const uint64_t within = (uint64_t{1} << line_shift) - 1;
  const auto up_to = [&](uint64_t byte) { return (2U << (byte & within) / sector_bytes) - 1; };
  const unsigned whole = up_to(within);
  unsigned sectors = whole & ~(up_to(low) >> 1U);
  std::size_t size = 0;
  for (uint64_t line = low >> line_shift; line < high >> line_shift; ++line) {
    request[size++] = {line, static_cast<Sectors>(std::exchange(sectors, whole))};
  }
  request[size] = {high >> line_shift, static_cast<Sectors>(sectors & up_to(high))};
  return size + 1;
}

// Gathers byte ranges into distinct lines.
class Gatherer {
 public:
  Gatherer(WarpRequest& request, unsigned line_shift) : request_(request), line_shift_(line_shift) {}

  void add(uint64_t byte) { add_line(byte >> line_shift_, sector_of(byte, line_shift_)); }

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
  std::array<uint64_t, 16> seen_{};  // A filter that spares most lines the search.
};

}  // namespace

// The driver hands out whole 2 MiB pages. Buffers lie further apart than any can be long.
uint64_t buffer_base(uint64_t buffer) { return (buffer << 42U) + (buffer * 37 << 21U); }

Coalescer::Coalescer(const experiment::Phase& phase, const experiment::Stream& stream, uint32_t line_bytes)
    : walk_(stream.addresses, experiment::make_schedule(phase)),
      line_shift_(static_cast<unsigned>(std::countr_zero(line_bytes))),
      run_(run_of(stream.addresses)),
      unwrapped_(unwrapped_accesses(phase, stream, walk_.layout())),
      origin_(buffer_base(stream.buffer) + stream.addresses.offset),
      pattern_(stream.addresses.pattern),
      offset_(stream.addresses.offset),
      narrow_(stream.addresses.elements() < uint64_t{1} << 31U) {}

inline uint64_t Coalescer::position(uint64_t access) const {
  return access < unwrapped_ ? access : walk_.position(access);
}

inline uint64_t Coalescer::address_at(uint64_t position) const {
  if (pattern_ == Pattern::indices) return origin_ - offset_ + walk_.offset_at(position);
  const ptx::Layout& layout = walk_.layout();
  const bool shuffles = pattern_ == Pattern::random || pattern_ == Pattern::chase;
  const uint64_t element = shuffles && narrow_ ? ptx::random_element(layout, static_cast<ptx::u32>(position))
                                               : ptx::element_at<ptx::u64>(layout, pattern_, position);
  return origin_ + ptx::byte_offset<ptx::u64>(layout, element);
}

[[gnu::flatten]] std::size_t Coalescer::coalesce(uint64_t first, uint32_t lanes, WarpRequest& request) const {
  if (pattern_ != Pattern::linear || run_ != endless || first + lanes > unwrapped_)
    return coalesce_any(first, lanes, request);
  const uint64_t stride = walk_.layout().stride;
  const uint64_t low = origin_ + first * stride;
  return split_range(low, low + (lanes - 1) * stride, line_shift_, request);
}

[[gnu::flatten, gnu::noinline]] std::size_t Coalescer::coalesce_any(uint64_t first, uint32_t lanes,
                                                                    WarpRequest& request) const {
  if (lanes == 1) {
    const uint64_t address = address_at(position(first));
    request[0] = {address >> line_shift_, sector_of(address, line_shift_)};
    return 1;
  }
  if (run_ == endless) {
    const uint64_t start = position(first);
    const uint64_t last = start + lanes - 1;
    if (position(first + lanes - 1) == last)
      return split_range(address_at(start), address_at(last), line_shift_, request);
  }
  return coalesce_runs(first, lanes, request);
}

[[gnu::flatten, gnu::noinline]] std::size_t Coalescer::coalesce_runs(uint64_t first, uint32_t lanes,
                                                                     WarpRequest& request) const {
  Gatherer gatherer(request, line_shift_);
  if (run_ <= 1) {
    // All addresses first: the host then works on several at once.
    std::array<uint64_t, ptx::warp_size> addresses;
    for (uint32_t lane = 0; lane < lanes; ++lane) addresses[lane] = address_at(position(first + lane));
    for (uint32_t lane = 0; lane < lanes; ++lane) gatherer.add(addresses[lane]);
    return gatherer.size();
  }
  for (uint64_t lane = 0; lane < lanes;) {
    const uint64_t start = position(first + lane);
    const uint64_t low = address_at(start);
    const uint64_t into_run = run_ == endless ? 0 : ptx::modulo<ptx::u64>(start, walk_.layout().records.record);
    uint64_t more = std::min(lanes - lane, run_ - into_run) - 1;
    if (more > 0 && position(first + lane + more) != start + more) more = 0;  // The stream wraps here.
    gatherer.add(low, more == 0 ? low : address_at(start + more));
    lane += more + 1;
  }
  return gatherer.size();
}

}  // namespace cacheprobe::model
