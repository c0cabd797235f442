#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/result/result.h"
#include "cuda/disk_cache.h"
#include "run/bundle/manifest.h"

namespace cacheprobe::run {

struct BundleSources {
  std::vector<experiment::Config> configs;
  std::vector<Manifest::ConfigEntry> origins;  // For each config, the file that it was read from and its --set values.
  Target board;
};

// An input is a config, or a bundle whose configs are to be compiled again. An empty `target` is that of the first
// bundle among them. Throws InputError.
[[nodiscard]] BundleSources read_bundle_sources(const std::vector<std::string>& inputs,
                                                const std::vector<std::string>& overrides, const std::string& target);

struct MadeBundle {
  RunResult audit;
  std::vector<std::filesystem::path> kept;  // Copies of replaced files that may have been edited.
};

// Compiles and audits the configs' kernels for a board, and writes the bundle. Throws InputError and Unavailable,
// before it has written anything. With `force` it may replace another program's files, and edits in the bundle.
[[nodiscard]] MadeBundle make_bundle(const BundleSources& sources, const std::filesystem::path& folder, bool force,
                                     const cuda::DiskCache& cache);

}  // namespace cacheprobe::run
