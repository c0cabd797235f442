#pragma once

#include <string>

#include "core/target/target.h"

namespace cacheprobe::cuda {

struct Gpu {
  int index = 0;
  Target target;
  std::string driver_version;  // The newest CUDA that the driver supports: "13.0".
};

// Needs no context, so it is quick. Throws Unavailable.
[[nodiscard]] Gpu query_gpu(int index);

// What query_gpu() gives, or the reason why it cannot.
struct GpuOrNone {
  std::optional<Gpu> gpu = {};
  std::string reason = {};
  bool is_absent = false;  // The machine has none, or the user has hidden them all. Otherwise something is broken.
};
[[nodiscard]] GpuOrNone look_for_gpu(int index);

}  // namespace cacheprobe::cuda
