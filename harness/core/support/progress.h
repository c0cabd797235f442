#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace cacheprobe::inline core {

// Receives the progress of a stage of a run. A total of 0 is a stage that cannot be counted.
using Progress = std::function<void(std::string_view stage, std::size_t done, std::size_t total)>;

}  // namespace cacheprobe::inline core
