#pragma once

#include <filesystem>

#include "core/result/result.h"

namespace cacheprobe::results {

// What json_report() wrote, in this version or an earlier one. Both throw InputError.
[[nodiscard]] RunResult parse_result(std::string text, const std::string& origin);
[[nodiscard]] RunResult load_result(const std::filesystem::path& path);

}  // namespace cacheprobe::results
