#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::inline core {

// "16 KiB", "1.5 MiB". Four digits at most, so it rounds.
[[nodiscard]] std::string bytes_text(double bytes);

// "1,234,567".
[[nodiscard]] std::string count_text(double count);

// "1 point", "2 points".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

// "1-3, 7", of numbers in rising order. What follows the first `most_runs` runs becomes "...".
[[nodiscard]] std::string rows_text(const std::vector<std::size_t>& rows, std::size_t most_runs = 40);

}  // namespace cacheprobe::inline core
