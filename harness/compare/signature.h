#pragma once

#include "cuda/signature.h"
#include "judge/result.h"

namespace cacheprobe {

// Empty for a point that is no kernel of the user's.
[[nodiscard]] Signature signature_of(const PointResult& point);

}  // namespace cacheprobe
