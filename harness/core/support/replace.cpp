// The functions of files.h that write a file.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

namespace fs = std::filesystem;

constexpr mode_t owner_alone = S_IRUSR | S_IWUSR;
constexpr mode_t as_umask_allows = 0666;

void refuse_if(bool holds, int cause) {
  if (holds) throw std::system_error(cause, std::generic_category());
}

void throw_unless(bool succeeded) { refuse_if(!succeeded, errno); }

std::system_error write_error(const fs::path& path, const std::system_error& cause) {
  return {cause.code(), "cannot write " + path.string()};
}

class WritableFile {
 public:
  WritableFile(const fs::path& path, int flags, mode_t mode = 0)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode)) {
    throw_unless(descriptor_ >= 0);
  }
  ~WritableFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // A network file system may report a full disk only here.
  void finish() { throw_unless(close(std::exchange(descriptor_, -1)) == 0); }

 private:
  int descriptor_;
};

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    throw_unless(written >= 0 || errno == EINTR);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

// Gives an open file the owner, group, ACL and mode of another. Returns whether it could give them all.
bool take_permissions(int descriptor, const fs::path& original) {
  struct stat old {};
  if (stat(original.c_str(), &old) != 0) return false;
  const bool has_owner = fchown(descriptor, old.st_uid, old.st_gid) == 0;

  // A new file inherits its folder's ACL, which may admit people whom the old file did not.
  constexpr const char* access_list = "system.posix_acl_access";
  std::string list(4096, '\0');
  const ssize_t bytes = getxattr(original.c_str(), access_list, list.data(), list.size());
  if (bytes <= 0) fremovexattr(descriptor, access_list);
  if (bytes > 0 && fsetxattr(descriptor, access_list, list.data(), static_cast<std::size_t>(bytes), 0) != 0)
    return false;

  // The rights of the old group must not go to another.
  return fchmod(descriptor, old.st_mode & (has_owner ? 07777U : 0707U)) == 0 && has_owner;
}

// What goes past the old end is written first, so a full disk leaves the old content whole.
void overwrite_in_place(const fs::path& path, std::string_view content) {
  const auto overlap = static_cast<std::size_t>(std::min<std::uintmax_t>(fs::file_size(path), content.size()));
  WritableFile file(path, 0);
  try {
    throw_unless(lseek(file.descriptor(), 0, SEEK_END) >= 0);
    write_all(file.descriptor(), content.substr(overlap));
  } catch (const std::system_error&) {
    fs::resize_file(path, overlap);
    throw;
  }
  throw_unless(lseek(file.descriptor(), 0, SEEK_SET) == 0);
  write_all(file.descriptor(), content.substr(0, overlap));
  file.finish();
  fs::resize_file(path, content.size());
}

// Returns false where the file exists and cannot be replaced by a new one: we may not write its folder or give a file
// to its owner, or it is a bind mount, as in a container.
bool replace_by_renaming(const fs::path& path, std::string_view content, bool exists) {
  const fs::path partial = path.parent_path() / formatted(".cacheprobe-{}-{:x}.part", getpid(), std::random_device{}());
  try {
    WritableFile file(partial, O_CREAT | O_EXCL, exists ? owner_alone : as_umask_allows);
    refuse_if(exists && !take_permissions(file.descriptor(), path), EPERM);
    write_all(file.descriptor(), content);
    file.finish();
    fs::rename(partial, path);
    return true;
  } catch (const std::system_error& error) {
    static_cast<void>(std::remove(partial.c_str()));
    const int cause = error.code().value();
    if (exists && (cause == EACCES || cause == EPERM || cause == EROFS || cause == EBUSY)) return false;
    throw;
  }
}

void check_access(const fs::path& path) try {
  if (const std::optional<int> descriptor = descriptor_named(path)) {
    const int flags = fcntl(*descriptor, F_GETFL);
    return refuse_if(flags < 0 || (flags & O_ACCMODE) == O_RDONLY, EBADF);
  }
  const fs::file_status status = fs::status(path);
  refuse_if(fs::is_directory(status), EISDIR);
  refuse_if(fs::is_socket(status), ENXIO);
  const fs::path needed = fs::exists(status) ? path : resolved_path(path).parent_path() / ".";
  throw_unless(access(needed.c_str(), W_OK) == 0);
} catch (const std::system_error& error) {
  throw write_error(path, error);
}

}  // namespace

void check_writable(const fs::path& path) {
  // Root could write a read-only file, but the user made it read-only in order to keep it.
  constexpr fs::perms any_write = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  const fs::file_status status = status_of(path);
  if (fs::is_regular_file(status) && (status.permissions() & any_write) == fs::perms::none)
    throw std::system_error(EACCES, std::generic_category(),
                            formatted("cannot write {}, as it is read-only", path.string()));
  check_access(path);
}

void replace_file(const fs::path& path, std::string_view content) {
  check_writable(path);
  try {
    // Opening it again would lose the offset that the shell gave it, and with >> the earlier content.
    if (const std::optional<int> descriptor = descriptor_named(path)) return write_all(*descriptor, content);
    if (is_stream(path)) {
      WritableFile stream(path, 0);
      write_all(stream.descriptor(), content);
      return stream.finish();
    }
    const fs::path file = resolved_path(path);
    const bool exists = fs::exists(file);
    const bool has_other_names = exists && fs::hard_link_count(file) > 1;
    if (has_other_names || !replace_by_renaming(file, content, exists)) overwrite_in_place(file, content);
  } catch (const std::system_error& error) {
    throw write_error(path, error);
  }
}

void move_over(const fs::path& finished, const fs::path& path) try {
  if (fs::exists(path)) take_permissions(WritableFile(finished, 0).descriptor(), path);
  fs::rename(finished, path);
} catch (const std::system_error& error) {
  throw write_error(path, error);
}

fs::path keep_copy(const fs::path& path) {
  fs::path copy = path.string() + ".old";
  for (int number = 2; fs::exists(fs::symlink_status(copy)); ++number)
    copy = formatted("{}.old{}", path.string(), number);
  fs::copy_file(path, copy);
  return copy;
}

}  // namespace cacheprobe::inline core
