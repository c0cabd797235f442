#pragma once

#include <filesystem>
#include <vector>

namespace cacheprobe::run {

// A bundle may come from someone else, so nothing in it may lead out of its folder. Its own parts are bundle.json,
// configs/ and kernels/. The user may keep other files beside them.

// All that is in its own parts, with no link followed.
[[nodiscard]] std::vector<std::filesystem::directory_entry> entries_of_bundle(const std::filesystem::path& folder);

// Whether the path leads to the folder itself or into its own parts.
[[nodiscard]] bool is_part_of_bundle(const std::filesystem::path& file, const std::filesystem::path& folder);

// Throws InputError if its own parts hold a link, a pipe or a device.
void check_plain_files(const std::filesystem::path& folder);

// Throws InputError if a file that the bundle names is outside its folder, or is a pipe or a device.
void check_inside_bundle(const std::filesystem::path& file, const std::filesystem::path& folder);

}  // namespace cacheprobe::run
