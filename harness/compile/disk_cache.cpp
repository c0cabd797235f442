#include "compile/disk_cache.h"

#include <system_error>

#include "support/files.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

std::string entry_head(std::string_view key) { return formatted("cacheprobe cache 1 {}\n{}", key.size(), key); }

}  // namespace

DiskCache DiskCache::standard() {
  namespace fs = std::filesystem;
  if (const fs::path chosen = environment_variable("CACHEPROBE_CACHE_DIR"); !chosen.empty()) return DiskCache(chosen);
  if (const fs::path caches = environment_variable("XDG_CACHE_HOME"); !caches.empty())
    return DiskCache(caches / "cacheprobe");
  const fs::path home = environment_variable("HOME");
  return DiskCache(home.empty() ? home : home / ".cache/cacheprobe");
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const std::string name = digest(key);
    const std::string entry = read_file(folder_ / name);
    const std::string head = entry_head(key);
    if (!entry.starts_with(head) || entry.size() < head.size() + name.size()) return std::nullopt;
    std::string value = entry.substr(head.size() + name.size());
    if (entry.compare(head.size(), name.size(), digest(value)) != 0) return std::nullopt;
    return value;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  try {
    std::filesystem::create_directories(folder_);
    replace_file(folder_ / digest(key), (entry_head(key) + digest(value)).append(value));
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace cacheprobe
