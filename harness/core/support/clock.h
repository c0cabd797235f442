#pragma once

#include <chrono>

namespace cacheprobe::inline core {

[[nodiscard]] inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace cacheprobe::inline core
