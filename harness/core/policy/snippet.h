#pragma once

#include <string>

#include "core/policy/access.h"

namespace cacheprobe::inline core {

// The access as a CUDA statement to paste. It uses the pointer `p`; the value `v`, with members x, y, z and w if it is
// a vector; and for a cp.async the pointer `s` into shared memory.
[[nodiscard]] std::string inline_ptx(const Access& access);

}  // namespace cacheprobe::inline core
