#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cacheprobe::inline core {

// The cores that this process may use.
[[nodiscard]] std::size_t worker_count();

// Calls work(0) to work(count - 1) on those cores. After an exception no more is begun, and it is rethrown.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

// Receives the progress of some long work, from one thread at a time. It stops the work by throwing.
using Heartbeat = std::function<void(std::uint64_t done, std::uint64_t total)>;

// Calls work(begin, end) over [0, count), in pieces large enough to be worth a thread, and `heartbeat` between them.
void parallel_ranges(std::uint64_t count, const std::function<void(std::uint64_t, std::uint64_t)>& work,
                     const Heartbeat& heartbeat = {});

}  // namespace cacheprobe::inline core
