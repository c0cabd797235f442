#include "core/support/paths.h"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "core/support/decimal.h"

namespace cacheprobe::inline core {
namespace {

namespace fs = std::filesystem;

// The path, and then what each link at its end points to.
std::vector<fs::path> chain_of_links(const fs::path& path) {
  constexpr std::size_t most_links = 40;  // As in Linux.
  std::vector<fs::path> chain{fs::absolute(path)};
  for (std::error_code ignored; fs::is_symlink(chain.back(), ignored);) {
    if (chain.size() > most_links) throw std::system_error(ELOOP, std::generic_category(), path.string());
    chain.push_back(chain.back().parent_path() / fs::read_symlink(chain.back()));
  }
  return chain;
}

}  // namespace

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

fs::path resolved_path(const fs::path& path) {
  const fs::path last = chain_of_links(path).back();
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(last, error);
  return error ? last : resolved;
}

std::optional<int> descriptor_named(const fs::path& path) {
  for (const fs::path& step : chain_of_links(path)) {
    const std::string name = step.filename();
    if (only_digits(name) && resolved_path(step.parent_path()) == resolved_path("/proc/self/fd"))
      return leading_integer<int>(name);
  }
  return std::nullopt;
}

bool is_stream(const fs::path& path) { return descriptor_named(path) || fs::is_other(status_of(path)); }

// fs::equivalent() gives no answer for pipes.
bool is_same_file(const fs::path& one, const fs::path& other) {
  struct stat first {};
  struct stat second {};
  if (stat(one.c_str(), &first) != 0 || stat(other.c_str(), &second) != 0)
    return resolved_path(one) == resolved_path(other);
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

fs::path path_within(const fs::path& folder, const fs::path& file) {
  const fs::path relative = resolved_path(file).lexically_relative(resolved_path(folder));
  return relative.empty() || *relative.begin() == ".." ? fs::path() : relative;
}

}  // namespace cacheprobe::inline core
