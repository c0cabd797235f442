#include "model/cache_behaviour.h"

#include <algorithm>
#include <limits>

#include "model/coalescer.h"

namespace cacheprobe::model {
namespace {

L1Priority l1_priority(const Access& access) {
  const Policy& policy = access.policy;
  if (access.op == Op::prefetch) return L1Priority::bypass;  // Even prefetch.L1.
  if (!access.may_use_l1 && !policy.has("nc")) return L1Priority::bypass;
  const bool takes_no_place = policy.has("lu") || policy.has("L1::no_allocate");
  // A store stays in L1 whatever its scope.
  if (access.loads() && !stays_in_l1(policy)) {
    const bool coherent = !takes_no_place || (policy.in(Slot::ordering) != nullptr && !policy.has("relaxed.cta"));
    if (coherent) return L1Priority::invalidate;
  }
  if (takes_no_place) return L1Priority::no_allocate;
  if (policy.has("L1::evict_unchanged")) return L1Priority::unchanged;
  if (policy.has("L1::evict_last")) return L1Priority::last;
  return evicts_first(policy) ? L1Priority::first : L1Priority::normal;
}

L2Priority l2_priority(const Access& access) {
  if (access.op == Op::prefetch && access.policy.has("L2::evict_last")) return L2Priority::last;
  // In spite of their names, L1's two lowest priorities reach L2 too.
  return evicts_first(access.policy) ? L2Priority::first : L2Priority::normal;
}

Selection selection_by(const Hint& hint) {
  L2Priority priority = L2Priority::normal;  // Which is what L2::evict_unchanged does.
  if (hint.priority == "L2::evict_first") priority = L2Priority::first;
  if (hint.priority == "L2::evict_normal") priority = L2Priority::demote;
  if (hint.priority == "L2::evict_last") priority = L2Priority::last;
  return {0, std::numeric_limits<std::uint64_t>::max(), static_cast<std::uint32_t>(hint.sixteenths), priority};
}

Selection window_over(const experiment::Stream& stream, std::uint32_t line_bytes) {
  const std::uint64_t start = buffer_base(stream.buffer) + stream.addresses.offset;
  const std::uint64_t first = start / line_bytes;
  const std::uint64_t last = (start + stream.addresses.size - 1) / line_bytes;
  // Unlike a hint's fraction, even a whole number of sixteenths goes up to the next.
  const std::uint32_t sixteenths = static_cast<std::uint32_t>(stream.persist * 16) + 1;
  return {first, last - first + 1, sixteenths, L2Priority::last, L2Priority::first};
}

// A hint outranks the window, which belongs to addresses and not to the stream that asked for it.
Selection selection_of(const experiment::Stream& stream, const experiment::Point& point, std::uint32_t line_bytes) {
  if (stream.prefetches()) return {};
  if (const std::optional<Hint> hint = hint_of(stream.access)) return selection_by(*hint);
  const auto windowed = std::find_if(point.streams.begin(), point.streams.end(),
                                     [](const experiment::Stream& other) { return other.persist > 0; });
  return windowed != point.streams.end() ? window_over(*windowed, line_bytes) : Selection{};
}

// Whether each element of `inner` lies within one of `outer`, were both endless.
bool lies_within(const experiment::Addresses& inner, const experiment::Addresses& outer) {
  const std::uint64_t start = (inner.offset + outer.stride - outer.offset % outer.stride) % outer.stride;
  return inner.stride % outer.stride == 0 && start + inner.width <= outer.width;
}

}  // namespace

CacheBehaviour behaviour_of(const experiment::Stream& stream, const experiment::Point& point,
                            std::uint32_t line_bytes) {
  const Access& access = stream.access;
  const auto in_its_buffer = [&](const auto& predicate) {
    return point.any(
        [&](const experiment::Stream& other) { return other.buffer == stream.buffer && predicate(other); });
  };
  CacheBehaviour behaviour{.op = access.loads() ? Op::load : access.op,
                           .l1 = l1_priority(access),
                           .l2 = l2_priority(access),
                           .in_host_memory = stream.memory == Memory::pinned,
                           .selection = selection_of(stream, point, line_bytes)};
  behaviour.reads_stored_bytes = in_its_buffer([&](const experiment::Stream& other) {
    return other.stores() && lies_within(stream.addresses, other.addresses);
  });
  // It saves looking for lines that nothing can have brought in.
  if (!in_its_buffer([](const experiment::Stream& other) { return l1_priority(other.access) >= L1Priority::first; })) {
    behaviour.l1 = L1Priority::bypass;
  }
  if (access.policy.has("L2::64B")) behaviour.prefetch_bytes = 64;
  if (access.policy.has("L2::128B")) behaviour.prefetch_bytes = 128;
  if (access.policy.has("L2::256B")) behaviour.prefetch_bytes = 256;
  return behaviour;
}

}  // namespace cacheprobe::model
