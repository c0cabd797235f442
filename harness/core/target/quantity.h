#pragma once

#include <string_view>

#include "core/target/target.h"

namespace cacheprobe::inline core {

struct Quantity {
  double value = 0;
  bool scaled = false;  // It has a unit or a property of the GPU as a factor, so it need not come out whole.
};

// 4096, "16KiB", "16 kb", "1.5M", "0.5*L2", "2*SM". Units are powers of 1024. Throws InputError.
[[nodiscard]] Quantity parse_quantity(std::string_view text, const Target& target);

// Whether a quantity names L1, L2 or SM.
[[nodiscard]] bool depends_on_gpu(std::string_view text);

// 0.93 or "93%", as a fraction. Throws InputError.
[[nodiscard]] double parse_rate(std::string_view text);

}  // namespace cacheprobe::inline core
