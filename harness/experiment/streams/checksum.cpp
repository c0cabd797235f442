#include "experiment/streams/checksum.h"

#include <atomic>

#include "core/support/memo.h"

namespace cacheprobe::experiment {
namespace {

using std::uint32_t;
using std::uint64_t;

uint32_t times(uint64_t count, uint32_t sum) { return static_cast<uint32_t>(count) * sum; }

template <class Term>
uint32_t sum_over(uint64_t count, const Heartbeat& heartbeat, const Term& term) {
  std::atomic<uint32_t> total = 0;
  const auto add_range = [&](uint64_t begin, uint64_t end) {
    uint32_t part = 0;
    for (uint64_t i = begin; i < end; ++i) part += term(i);
    total += part;
  };
  parallel_ranges(count, add_range, heartbeat);
  return total;
}

// The sum of the first `count` terms of a sequence that repeats after `period`.
template <class Prefix>
uint32_t periodic_sum(uint64_t count, uint64_t period, const Prefix& prefix) {
  return (count < period ? 0 : times(count / period, prefix(period))) + prefix(count % period);
}

// What a buffer holds: its fill, and over that the links of a ring, if it has one.
class BufferWords {
 public:
  BufferWords(uint32_t salt, const Stream* ring, uint64_t buffer) : salt_(salt) {
    if (ring == nullptr) return;
    ring_ = ring->addresses;
    link_bytes_ = static_cast<uint64_t>(ring->access.type.lane_bytes);
    const Walk walk(ring_, {.block_threads = 1, .threads = 1, .accesses = ring_.accesses, .copies = 1});
    links_.resize(static_cast<std::size_t>(ring_.elements()));
    for (std::size_t i = 0; i < links_.size(); ++i) {
      links_[static_cast<std::size_t>((walk.offset_at(i) - ring_.offset) / ring_.stride)] =
          buffer + walk.offset_at((i + 1) % links_.size());
    }
  }

  // The sum of the words in `bytes` bytes from `offset`.
  [[nodiscard]] uint32_t sum(uint64_t offset, int bytes) const {
    if (bytes == 1 || bytes == 2) return word(offset / 4) >> (8 * (offset % 4)) & (bytes == 1 ? 0xffU : 0xffffU);
    uint32_t total = 0;
    for (int i = 0; i < bytes / 4; ++i) total += word(offset / 4 + static_cast<uint64_t>(i));
    return total;
  }

 private:
  [[nodiscard]] uint32_t word(uint64_t index) const {
    if (!links_.empty() && 4 * index >= ring_.offset) {
      const uint64_t node = (4 * index - ring_.offset) / ring_.stride;
      const uint64_t within = (4 * index - ring_.offset) % ring_.stride;
      if (node < links_.size() && within < link_bytes_)
        return static_cast<uint32_t>(links_[static_cast<std::size_t>(node)] >> (8 * within));
    }
    return ptx::data_word(index, salt_);
  }

  uint32_t salt_;
  Addresses ring_;
  uint64_t link_bytes_ = 0;
  std::vector<uint64_t> links_;  // For each node, the address of the next.
};

uint32_t stream_sum(const Stream& stream, const Schedule& schedule, const BufferWords& contents,
                    const Heartbeat& heartbeat) {
  const Addresses& at = stream.addresses;
  const Walk walk(at, schedule);
  const int width = stream.access.type.bytes();
  const auto first_elements = [&](uint64_t count) {
    return sum_over(count, heartbeat,
                    [&](uint64_t element) { return contents.sum(at.offset + element * at.stride, width); });
  };
  // Whole warps of a broadcast and whole windows of a shuffle are summed in address order. That is faster, and it
  // catches a shuffle that is not a permutation.
  const auto first_positions = [&](uint64_t count) {
    uint64_t block = 1;
    if (at.pattern == Pattern::broadcast) block = ptx::warp_size;
    if (at.pattern == Pattern::random) block = walk.layout().records.record.value * walk.layout().records.window.value;
    uint64_t whole = count == at.elements() && at.pattern == Pattern::random ? count : count - count % block;
    if (!at.regular()) whole = 0;
    const uint32_t sum =
        at.pattern == Pattern::broadcast ? times(block, first_elements(whole / block)) : first_elements(whole);
    return sum + sum_over(count - whole, heartbeat,
                          [&](uint64_t i) { return contents.sum(walk.offset_at(whole + i), width); });
  };
  return periodic_sum(schedule.accesses, walk.layout().period.value,
                      [&](uint64_t count) { return periodic_sum(count, walk.layout().cycle.value, first_positions); });
}

uint32_t chase_sum(const Stream& stream, const Schedule& schedule, uint32_t salt, uint64_t buffer,
                   const Heartbeat& heartbeat) {
  const Walk walk(stream.addresses, schedule);
  const DataType& type = stream.access.type;
  const uint64_t nodes = stream.addresses.elements();
  const BufferWords fill(salt, nullptr, 0);
  const auto node = [&](uint64_t position) {
    const uint64_t link = buffer + walk.offset_at((position + 1) % nodes);
    const uint64_t rest = walk.offset_at(position % nodes) + static_cast<uint64_t>(type.lane_bytes);
    return static_cast<uint32_t>(link + (type.lane_bytes == 8 ? link >> 32U : 0)) +
           fill.sum(rest, type.bytes() - type.lane_bytes);
  };
  if (!walk.restarts()) return times(schedule.accesses / nodes, sum_over(nodes, heartbeat, node));

  const auto steps = [&](uint64_t thread) {
    return (schedule.accesses - thread + schedule.threads - 1) / schedule.threads;
  };
  if (schedule.accesses < nodes)
    return sum_over(schedule.accesses, heartbeat, [&](uint64_t access) { return node(walk.position(access)); });
  // Each thread goes over an arc of the ring, whose sum is the difference of two prefix sums.
  std::vector<uint32_t> prefix(static_cast<std::size_t>(nodes) + 1);
  for (std::size_t i = 0; i < nodes; ++i) prefix[i + 1] = prefix[i] + node(i);
  const auto before = [&](uint64_t position) {
    return periodic_sum(position, nodes, [&](uint64_t count) { return prefix[static_cast<std::size_t>(count)]; });
  };
  return sum_over(schedule.threads, heartbeat, [&](uint64_t thread) {
    const uint64_t start = walk.position(thread);
    return before(start + steps(thread)) - before(start);
  });
}

}  // namespace

std::string no_checksum_reason(const Point& point) {
  if (point.launch.sink != Sink::value) return "only sink = \"value\" gives a checksum";
  return point.rewrites_its_loads() ? "the kernel rewrites what it loads, so there is no checksum" : "";
}

uint32_t ChecksumCalculator::expected(const Point& point, const std::vector<uint64_t>& buffers,
                                      const Heartbeat& heartbeat) {
  uint32_t total = 0;
  for (const Phase& phase : point.phases()) {
    for (const Stream& stream : phase.streams) {
      if (!stream.reads()) continue;
      const Schedule schedule = schedule_of(phase, stream);
      const Stream* ring = point.ring_under(stream);
      const uint64_t buffer = ring != nullptr ? buffers.at(stream.index) : 0;
      const uint32_t salt = buffer_salt(stream.buffer);
      const uint32_t pass = remembered(
          passes_,
          {stream.addresses, schedule, stream.access.type.name, stream.buffer, buffer,
           ring != nullptr ? ring->addresses : Addresses(), ring != nullptr ? ring->access.type.lane_bytes : 0},
          [&] {
            return stream.chases() ? chase_sum(stream, schedule, salt, buffer, heartbeat)
                                   : stream_sum(stream, schedule, BufferWords(salt, ring, buffer), heartbeat);
          });
      total += times(schedule.copies * (phase.launch.warmup + phase.launch.passes), pass);
    }
  }
  return total;
}

}  // namespace cacheprobe::experiment
