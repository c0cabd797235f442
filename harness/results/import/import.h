#pragma once

#include <filesystem>
#include <string>

#include "core/result/result.h"
#include "results/import/profile.h"

namespace cacheprobe::results {

struct ImportResult {
  Profile profile;
  RunResult run;  // One experiment, with a point for each kernel of the profile.
};

// `name` becomes the experiment's.
[[nodiscard]] ImportResult import_profile(Profile profile, const std::string& name);

// Throws InputError.
[[nodiscard]] ImportResult import_file(const std::filesystem::path& path);

}  // namespace cacheprobe::results
