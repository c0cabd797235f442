#include "plan/walk.h"

#include <bit>
#include <functional>

namespace cacheprobe {
namespace {

// ceil(2^power / divisor), where that fits 64 bits. Long division, as 32-bit hosts have no wider type.
std::uint64_t reciprocal(unsigned power, std::uint64_t divisor) {
  std::uint64_t result = 1 / divisor;
  std::uint64_t rest = 1 % divisor;
  for (unsigned i = 0; i < power; ++i) {
    result = 2 * result + 2 * rest / divisor;
    rest = 2 * rest % divisor;
  }
  return result + (rest != 0 ? 1 : 0);
}

ptx::Shuffle make_shuffle(std::uint64_t count) {
  if (count == 0) return {0, 0, 1};
  const auto bits = static_cast<std::uint64_t>(std::bit_width(count) - 1);
  return {count, std::bit_floor(count) - 1, std::max<std::uint64_t>(1, (bits + 1) / 2)};
}

}  // namespace

Schedule make_schedule(const Point& point) {
  const Launch& launch = point.launch;
  const std::uint64_t copies = launch.scope == Scope::block ? launch.blocks : 1;
  Schedule schedule{launch.threads, launch.threads * (launch.blocks / copies), 0, copies};
  for (const Stream& stream : point.streams) {
    const std::uint64_t length = stream.addresses.accesses * (stream.chases() ? schedule.threads : 1);
    schedule.accesses = std::max(schedule.accesses, length);
  }
  return schedule;
}

std::uint64_t steps_per_round(const Point& point) {
  constexpr std::uint64_t chase_steps = 16;  // Enough that the loop's branch does not show in the latency.
  const bool only_chases = std::all_of(point.streams.begin(), point.streams.end(), std::mem_fn(&Stream::chases));
  return only_chases ? chase_steps : point.launch.in_flight;
}

ptx::Divisor make_divisor(std::uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value - 1));
  return {value, reciprocal(63 + shift, value), static_cast<ptx::u32>(reciprocal(31 + shift, value)), shift};
}

Walk::Walk(const Addresses& addresses, const Schedule& schedule)
    : pattern_(addresses.pattern), offset_(addresses.offset), schedule_(schedule) {
  const std::uint64_t elements = addresses.elements();
  const std::uint64_t cycle = pattern_ == Pattern::broadcast ? elements * ptx::warp_size : elements;
  const std::uint64_t length = addresses.accesses;
  const bool chase = pattern_ == Pattern::chase;
  folds_ = !chase && length > cycle && length != schedule.accesses && length % cycle != 0;
  const std::uint64_t period = chase ? elements : (folds_ ? length : std::min(length, cycle));

  layout_.stride = addresses.stride;
  layout_.period = make_divisor(period);
  layout_.cycle = make_divisor(folds_ ? cycle : period);
  layout_.advance = chase ? std::max<std::uint64_t>(1, elements / schedule.threads) : schedule.threads % period;
  if (!chase && pattern_ != Pattern::random) return;

  const std::uint64_t records = addresses.size / addresses.record;
  const std::uint64_t window = std::min(records, addresses.window / addresses.record);
  layout_.record = make_divisor(addresses.record / addresses.stride);
  layout_.window = make_divisor(window);
  layout_.whole_windows = records / window;
  layout_.whole = make_shuffle(window);
  layout_.last = make_shuffle(records % window);
  layout_.key = ptx::data_word(addresses.seed, 1);
}

bool Walk::restarts() const {
  return pattern_ == Pattern::chase && (schedule_.accesses % schedule_.threads != 0 ||
                                        schedule_.accesses / schedule_.threads % layout_.period.value != 0);
}

std::uint64_t Walk::position(std::uint64_t access) const {
  if (pattern_ != Pattern::chase) return ptx::Cursor<ptx::u64>(layout_, access).position(layout_, folds_);
  const auto start = ptx::chase_start<ptx::u64>(layout_, access % schedule_.threads);
  return ptx::modulo<ptx::u64>(start + access / schedule_.threads, layout_.period);
}

}  // namespace cacheprobe
