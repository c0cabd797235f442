#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cacheprobe {

// What the plan needs to know about a GPU. Cache sizes are the nominal ones.
struct Target {
  std::string name;
  int arch = 0;  // 90 for sm_90.
  std::uint64_t sms = 0;
  std::uint64_t threads_per_sm = 0;
  std::uint64_t l1_bytes = 0;  // L1 and shared memory together, on one SM.
  std::uint64_t l2_bytes = 0;

  // It takes the `discard` instruction.
  [[nodiscard]] bool can_empty_l2() const { return arch >= 80; }
};

// The architecture that plans are made for when there is no GPU and none is named.
constexpr int default_arch = 90;

// A well-known GPU of this architecture, or of the nearest one, for planning without a GPU.
[[nodiscard]] Target reference_target(int arch);

[[nodiscard]] std::string arch_name(int arch);

// "sm_90", "90" or "9.0". Throws InputError.
[[nodiscard]] int parse_arch(std::string_view text);

}  // namespace cacheprobe
