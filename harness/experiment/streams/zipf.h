#pragma once

#include <cstdint>

#include "ptx/zipf.h"

namespace cacheprobe::experiment {

// Rank r of `ranks`, from 1, is drawn in proportion to r^-skew.
[[nodiscard]] ptx::Zipf make_zipf(std::uint64_t ranks, double skew);

}  // namespace cacheprobe::experiment
