#include "core/support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

namespace cacheprobe::inline core {

std::size_t worker_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<std::size_t>(std::max(1, CPU_COUNT(&allowed)));
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min(count, worker_count()); ++i) {
    helpers.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

void parallel_ranges(std::uint64_t count, const std::function<void(std::uint64_t, std::uint64_t)>& work,
                     const Heartbeat& heartbeat) {
  constexpr std::uint64_t piece = std::uint64_t{1} << 18U;
  std::mutex mutex;
  std::uint64_t done = 0;
  parallel_for(static_cast<std::size_t>((count + piece - 1) / piece), [&](std::size_t i) {
    const std::uint64_t begin = i * piece;
    const std::uint64_t end = std::min(count, begin + piece);
    work(begin, end);
    const std::scoped_lock lock(mutex);
    done += end - begin;
    if (heartbeat && done < count) heartbeat(done, count);
  });
}

}  // namespace cacheprobe::inline core
