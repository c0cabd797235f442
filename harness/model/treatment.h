#pragma once

#include <cstdint>

#include "policy/access.h"

namespace cacheprobe::model {

enum class L1Priority : std::uint8_t { bypass, first, unchanged, normal, last };

// What the caches do with an instruction. It follows the SASS, which is not always what the PTX asks for.
struct Treatment {
  bool stores = false;
  L1Priority l1 = L1Priority::normal;
  bool l2_evict_first = false;
  std::uint32_t prefetch_bytes = 0;
};

[[nodiscard]] Treatment treatment_of(const Access& access);

}  // namespace cacheprobe::model
