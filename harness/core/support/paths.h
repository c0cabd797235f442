#pragma once

#include <filesystem>
#include <optional>

namespace cacheprobe::inline core {

// What kind of file it is. It is of none if it does not exist or cannot be reached.
[[nodiscard]] std::filesystem::file_status status_of(const std::filesystem::path& path);

// None of these needs the file to exist. They throw std::system_error for a loop of links.

// The absolute path with every link followed, even a last one that dangles.
[[nodiscard]] std::filesystem::path resolved_path(const std::filesystem::path& path);

// The descriptor of this process that the path stands for, as /dev/stdout and /dev/fd/3 do.
[[nodiscard]] std::optional<int> descriptor_named(const std::filesystem::path& path);

// Whether it is a descriptor, a pipe or a device, where a second write would follow the first and not replace it.
[[nodiscard]] bool is_stream(const std::filesystem::path& path);

// Whether both reach one file, be it by a link of either kind, a descriptor or another spelling.
[[nodiscard]] bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

// The path from the folder to the file, with links followed. Empty if the file is outside it.
[[nodiscard]] std::filesystem::path path_within(const std::filesystem::path& folder, const std::filesystem::path& file);

}  // namespace cacheprobe::inline core
