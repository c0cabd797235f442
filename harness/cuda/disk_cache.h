#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cacheprobe::cuda {

// Compiled and disassembled kernels, kept between runs. Any number of processes may share a folder: an entry appears
// whole or not at all, and holds its full key and a digest, so a collision or a damaged file is only a miss.
class DiskCache {
 public:
  // An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // In $CACHEPROBE_CACHE_DIR, or else the user's cache folder.
  [[nodiscard]] static DiskCache standard();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;

  // A folder that cannot be written costs only time, so that is no error.
  void store(std::string_view key, std::string_view value) const;

  template <class Make>
  [[nodiscard]] std::string find_or_make(std::string_view key, const Make& make) const {
    std::optional<std::string> value = find(key);
    if (!value) store(key, value.emplace(make()));
    return std::move(*value);
  }

  // Removes the oldest entries beyond that size, and no other file.
  void prune(std::uint64_t most_bytes) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace cacheprobe::cuda
