#include "cuda/disk_cache.h"

#include <fstream>
#include <iomanip>
#include <map>
#include <mutex>

#include "core/support/digest.h"
#include "core/support/files.h"
#include "core/support/sizes.h"
#include "core/support/text.h"

namespace cacheprobe::cuda {
namespace {

namespace fs = std::filesystem;

std::string entry_head(std::string_view key) { return formatted("cacheprobe cache 1 {}\n{}", key.size(), key); }

}  // namespace

DiskCache DiskCache::standard() {
  if (const fs::path chosen = environment_variable("CACHEPROBE_CACHE_DIR"); !chosen.empty()) return DiskCache(chosen);
  if (const fs::path caches = environment_variable("XDG_CACHE_HOME"); !caches.empty())
    return DiskCache(caches / "cacheprobe");
  const fs::path home = environment_variable("HOME");
  return DiskCache(home.empty() ? home : home / ".cache/cacheprobe");
}

// An entry is its head, the digest of its value, and the value.
std::optional<std::string> DiskCache::find(std::string_view key) const try {
  if (folder_.empty()) return std::nullopt;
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

void DiskCache::store(std::string_view key, std::string_view value) const try {
  if (folder_.empty()) return;
  fs::create_directories(folder_);
  replace_file(folder_ / digest(key), (entry_head(key) + digest(value)).append(value));
  static std::once_flag pruned;
  std::call_once(pruned, [this] { prune(512 * mib); });
} catch (const std::system_error&) {
  return;
}

void DiskCache::prune(std::uint64_t most_bytes) const {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> newest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.path().filename().string().size() == digest("").size())
      newest_first.emplace(entry.last_write_time(ignored), entry);
  }
  std::uint64_t bytes = 0;
  for (const auto& [time, entry] : newest_first) {
    const std::uint64_t size = entry.file_size(ignored);
    bytes += ignored ? 0 : size;
    std::string first_word;
    if (bytes > most_bytes && std::ifstream(entry.path()) >> std::setw(16) >> first_word &&
        entry_head("").starts_with(first_word + " "))
      fs::remove(entry.path(), ignored);
  }
}

}  // namespace cacheprobe::cuda
