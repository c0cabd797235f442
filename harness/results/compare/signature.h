#pragma once

#include "core/result/result.h"
#include "core/result/signature.h"

namespace cacheprobe::results {

// Empty for a point that is no kernel of the user's.
[[nodiscard]] Signature signature_of(const PointResult& point);

}  // namespace cacheprobe::results
