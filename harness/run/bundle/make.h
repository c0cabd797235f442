#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/result/result.h"
#include "cuda/disk_cache.h"

namespace cacheprobe::run {

struct BundleRequest {
  std::vector<std::filesystem::path> inputs;  // Configs, and bundles whose configs are to be compiled again.
  std::vector<std::string> overrides;
  std::string target;  // Empty for that of the first bundle among the inputs.
  std::filesystem::path folder;
  bool force = false;  // Whether it may replace another program's files, and configs that were edited in the bundle.
};

struct MadeBundle {
  RunResult audit;
  std::vector<std::filesystem::path> kept;  // Copies of replaced files that may have been edited.
};

// Compiles and audits the configs' kernels for a board, and writes the bundle. Throws InputError and Unavailable,
// before it has written anything.
[[nodiscard]] MadeBundle make_bundle(const BundleRequest& request, const cuda::DiskCache& cache);

}  // namespace cacheprobe::run
