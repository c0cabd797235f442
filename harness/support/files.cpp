#include "support/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>

#include "support/text.h"

namespace cacheprobe {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error = errno) {
  throw std::system_error(error, std::generic_category(), formatted("cannot {} {}", action, path.string()));
}

bool written_in_place(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(fs::status(path, ignored));
}

// A link to a file stays a link.
fs::path link_target(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::canonical(path, error);
  return error ? path : target;
}

bool write_whole(const fs::path& path, const char* mode, std::string_view content) {
  File file(std::fopen(path.c_str(), mode));
  return file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
         std::fclose(file.release()) == 0;
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t most_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("read", path);
  const auto refuse_past_limit = [&](std::uintmax_t bytes) {
    if (bytes <= most_bytes) return;
    const std::string limit = bytes_text(static_cast<double>(most_bytes));
    throw std::system_error(EFBIG, std::generic_category(),
                            formatted("cannot read {}, as the limit is {}", path.string(), limit));
  };
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) refuse_past_limit(fs::file_size(path));
  std::string content;
  std::array<char, 65536> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), file.get())) {
    content.append(block.data(), got);
    refuse_past_limit(content.size());
  }
  if (std::ferror(file.get()) != 0) fail("read", path);
  return content;
}

void replace_file(const fs::path& path, std::string_view content) {
  if (written_in_place(path)) {
    if (!write_whole(path, "wbe", content)) fail("write", path);
    return;
  }
  const fs::path target = link_target(path);
  const fs::path partial = formatted("{}.{}-{:x}.part", target.string(), getpid(), std::random_device{}());
  if (!write_whole(partial, "wbxe", content) || std::rename(partial.c_str(), target.c_str()) != 0) {
    const int error = errno;
    static_cast<void>(std::remove(partial.c_str()));
    fail("write", path, error);
  }
}

void check_writable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) fail("write", path, EISDIR);
  const fs::path needed = written_in_place(path) ? path : fs::absolute(link_target(path)).parent_path() / ".";
  if (access(needed.c_str(), W_OK) != 0) fail("write", path);
}

std::string file_identity(const fs::path& path) {
  const fs::path real = fs::canonical(path);
  return formatted("{} {} {}", real.string(), fs::file_size(real),
                   fs::last_write_time(real).time_since_epoch().count());
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = environment_variable("TMPDIR");
  std::string name = (chosen.empty() ? "/tmp" : chosen) + "/cacheprobe-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("create the temporary folder", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace cacheprobe
