#include "plan/checksum.h"

#include <atomic>

#include "support/memo.h"
#include "support/parallel.h"

namespace cacheprobe {
namespace {

using std::uint32_t;
using std::uint64_t;

uint32_t times(uint64_t count, uint32_t sum) { return static_cast<uint32_t>(count) * sum; }

// The sum of the words in `bytes` bytes of a filled buffer.
uint32_t data_sum(uint64_t offset, int bytes, uint32_t salt) {
  if (bytes == 1 || bytes == 2) {
    return ptx::data_word(offset / 4, salt) >> (8 * (offset % 4)) & (bytes == 1 ? 0xffU : 0xffffU);
  }
  uint32_t sum = 0;
  for (uint64_t word = 0; word < static_cast<uint64_t>(bytes / 4); ++word)
    sum += ptx::data_word(offset / 4 + word, salt);
  return sum;
}

template <class Term>
uint32_t sum_over(uint64_t count, const Term& term) {
  std::atomic<uint32_t> total = 0;
  parallel_ranges(count, [&](uint64_t begin, uint64_t end) {
    uint32_t part = 0;
    for (uint64_t i = begin; i < end; ++i) part += term(i);
    total += part;
  });
  return total;
}

// The sum of the first `count` terms of a sequence that repeats after `period`.
template <class Prefix>
uint32_t periodic_sum(uint64_t count, uint64_t period, const Prefix& prefix) {
  return (count < period ? 0 : times(count / period, prefix(period))) + prefix(count % period);
}

uint32_t stream_sum(const Stream& stream, const Schedule& schedule, uint32_t salt) {
  const Addresses& at = stream.addresses;
  const Walk walk(at, schedule);
  const int width = stream.access.type.bytes();
  const auto first_elements = [&](uint64_t count) {
    return sum_over(count, [&](uint64_t element) { return data_sum(at.offset + element * at.stride, width, salt); });
  };
  // Whole warps of a broadcast and whole windows of a shuffle are summed in address order. That is faster, and it
  // catches a shuffle that is not a permutation.
  const auto first_positions = [&](uint64_t count) {
    uint64_t block = 1;
    if (at.pattern == Pattern::broadcast) block = ptx::warp_size;
    if (at.pattern == Pattern::random) block = walk.layout().record.value * walk.layout().window.value;
    const uint64_t whole = count == at.elements() && at.pattern == Pattern::random ? count : count - count % block;
    const uint32_t sum =
        at.pattern == Pattern::broadcast ? times(block, first_elements(whole / block)) : first_elements(whole);
    return sum + sum_over(count - whole, [&](uint64_t i) { return data_sum(walk.offset_at(whole + i), width, salt); });
  };
  return periodic_sum(schedule.accesses, walk.layout().period.value,
                      [&](uint64_t count) { return periodic_sum(count, walk.layout().cycle.value, first_positions); });
}

uint32_t chase_sum(const Stream& stream, const Schedule& schedule, uint32_t salt, uint64_t buffer) {
  const Walk walk(stream.addresses, schedule);
  const DataType& type = stream.access.type;
  const uint64_t nodes = stream.addresses.elements();
  const auto node = [&](uint64_t position) {
    const uint64_t link = buffer + walk.offset_at((position + 1) % nodes);
    const uint64_t rest = walk.offset_at(position % nodes) + static_cast<uint64_t>(type.lane_bytes);
    return static_cast<uint32_t>(link + (type.lane_bytes == 8 ? link >> 32U : 0)) +
           data_sum(rest, type.bytes() - type.lane_bytes, salt);
  };
  if (!walk.restarts()) return times(schedule.accesses / nodes, sum_over(nodes, node));

  const auto steps = [&](uint64_t thread) {
    return (schedule.accesses - thread + schedule.threads - 1) / schedule.threads;
  };
  if (schedule.accesses < nodes) {
    return sum_over(schedule.accesses, [&](uint64_t access) { return node(walk.position(access)); });
  }
  std::vector<uint32_t> prefix(static_cast<std::size_t>(nodes) + 1);
  for (std::size_t i = 0; i < nodes; ++i) prefix[i + 1] = prefix[i] + node(i);
  const auto before = [&](uint64_t position) {
    return periodic_sum(position, nodes, [&](uint64_t count) { return prefix[static_cast<std::size_t>(count)]; });
  };
  return sum_over(schedule.threads, [&](uint64_t thread) {
    const uint64_t start = walk.position(thread);
    return before(start + steps(thread)) - before(start);
  });
}

}  // namespace

uint32_t ChecksumCalculator::expected(const Point& point, const std::vector<uint64_t>& buffers) {
  const Schedule schedule = make_schedule(point);
  uint32_t pass = 0;
  for (std::size_t i = 0; i < point.streams.size(); ++i) {
    const Stream& stream = point.streams[i];
    if (!stream.loads()) continue;
    const uint64_t buffer = stream.chases() ? buffers.at(i) : 0;
    pass += remembered(passes_, {stream.addresses, schedule, stream.access.type.name, i, buffer}, [&] {
      return stream.chases() ? chase_sum(stream, schedule, buffer_salt(i), buffer)
                             : stream_sum(stream, schedule, buffer_salt(i));
    });
  }
  return times(schedule.copies * (point.launch.warmup + point.launch.passes), pass);
}

}  // namespace cacheprobe
