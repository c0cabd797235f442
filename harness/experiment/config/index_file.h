#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace cacheprobe::experiment {

// The elements that pattern = "indices" goes to, in order. It is never empty.
struct IndexTable {
  std::vector<std::uint32_t> entries;
  std::uint32_t largest = 0;
  std::string doubt = {};  // A sentence for the user, where the file may have been meant another way.
};

constexpr std::size_t most_index_file_bytes = std::size_t{1} << 30U;
constexpr std::size_t most_indices = std::size_t{1} << 29U;

// Both read a .npy file or text, which they tell apart by content, and throw InputError.
[[nodiscard]] IndexTable parse_index_table(std::string bytes, const std::string& origin);
[[nodiscard]] IndexTable load_index_table(const std::filesystem::path& path);

}  // namespace cacheprobe::experiment
