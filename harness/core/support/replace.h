#pragma once

#include <filesystem>

namespace cacheprobe::inline core {

// More ways to replace a file than replace_file() of files.h. They throw std::system_error.

// Renames a finished file to `path`, with the mode and, if it may, the owner of the file that is there. Other hard
// links to that file keep the old content.
void move_over(const std::filesystem::path& finished, const std::filesystem::path& path);

// Copies a file that may hold edits of the user's to a name beside it, which it returns.
[[nodiscard]] std::filesystem::path keep_copy(const std::filesystem::path& path);

}  // namespace cacheprobe::inline core
