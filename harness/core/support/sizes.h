#pragma once

#include <cstdint>

namespace cacheprobe::inline core {

constexpr std::uint64_t kib = 1024;
constexpr std::uint64_t mib = kib * kib;

// The unit in which L1, L2 and their counters move data.
constexpr std::uint64_t sector_bytes = 32;

}  // namespace cacheprobe::inline core
