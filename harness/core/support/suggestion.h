#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::inline core {

// "did you mean `x`?" where a candidate is close to `typed`, and otherwise the whole list.
[[nodiscard]] std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace cacheprobe::inline core
