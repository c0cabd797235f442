#pragma once

#include <array>

namespace cacheprobe::inline core {

// What L2 holds when a launch begins: nothing, other clean data, other written data, or what the same launch left.
enum class CacheState { cold, full, dirty, warm };
constexpr auto spellings(CacheState /*unused*/) { return std::array{"cold", "full", "dirty", "warm"}; }

}  // namespace cacheprobe::inline core
