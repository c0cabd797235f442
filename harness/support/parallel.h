#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace cacheprobe {

// The cores that this process may use.
[[nodiscard]] std::size_t worker_count();

// Calls work(0) to work(count - 1) on those cores. An exception is rethrown once all threads have stopped.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

// Calls work(begin, end) over [0, count), in pieces large enough to be worth a thread.
void parallel_ranges(std::uint64_t count, const std::function<void(std::uint64_t, std::uint64_t)>& work);

}  // namespace cacheprobe
