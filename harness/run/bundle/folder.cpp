#include "run/bundle/folder.h"

#include <system_error>

#include "core/support/paths.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "run/bundle/manifest.h"

namespace cacheprobe::run {

namespace fs = std::filesystem;

constexpr std::array parts_of_bundle{manifest_name, "configs", "kernels"};

std::vector<fs::directory_entry> entries_of_bundle(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  for (const char* part : parts_of_bundle) {
    const fs::file_status status = fs::symlink_status(folder / part);
    if (fs::exists(status)) entries.emplace_back(folder / part);
    if (!fs::is_directory(status)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / part)) entries.push_back(entry);
  }
  return entries;
}

bool is_part_of_bundle(const fs::path& file, const fs::path& folder) {
  const fs::path within = path_within(folder, file);
  return within == "." || (!within.empty() && contains(parts_of_bundle, within.begin()->string()));
}

void check_plain_files(const fs::path& folder) {
  for (const fs::directory_entry& entry : entries_of_bundle(folder)) {
    if (!entry.is_symlink() && !entry.is_other()) continue;
    throw InputError({entry.path().string()},
                     formatted("this is {}, and a bundle holds only plain files, so that nothing outside its folder is "
                               "read or written",
                               entry.is_symlink() ? "a link" : "a pipe or a device"));
  }
}

void check_inside_bundle(const fs::path& file, const fs::path& folder) try {
  // The system would open only what comes before a zero byte.
  const bool has_zero = contains(file.native(), '\0');
  if (has_zero || path_within(folder, file).empty() || is_stream(file))
    throw InputError(
        formatted("the bundle {} names {}, which is no file inside its folder", folder.string(), printable(file)));
} catch (const std::system_error& error) {
  throw InputError(error.what());
}

}  // namespace cacheprobe::run
