#pragma once

#include <vector>

namespace cacheprobe {

struct DeviceSource {
  const char* name;
  const char* text;
};

// The files of ptx/, embedded by cmake/embed_sources.cmake.
[[nodiscard]] const std::vector<DeviceSource>& device_sources();

}  // namespace cacheprobe
