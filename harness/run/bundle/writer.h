#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "run/bundle/manifest.h"

namespace cacheprobe::run {

// Gathers a bundle's files, and puts them in its folder so that neither an earlier bundle nor an edit in one is lost.
// Paths are from that folder.
class BundleWriter {
 public:
  // Throws InputError unless the folder is new, empty or a bundle, which may have been cut short. With `force` it may
  // be any folder.
  BundleWriter(std::filesystem::path folder, bool force);

  // A config, or a file that one names.
  void add_copy(const std::string& path, std::string content, const std::filesystem::path& original);
  void add_ptx(const std::string& path, const std::string& ptx);

  // Throws InputError if the copies would replace a file that was edited in the bundle, or one that is read-only.
  void check_copies() const;

  // A replaced file with no recorded digest may have been edited, so it is kept as a copy. Returns those copies.
  [[nodiscard]] std::vector<std::filesystem::path> write(Manifest manifest) const;

 private:
  using Texts = std::map<std::string, std::string>;

  [[nodiscard]] bool would_lose(const std::string& path) const;
  [[nodiscard]] Texts digests_of_copies() const;
  void remove_unused_kernels() const;

  std::filesystem::path folder_;
  bool force_;
  Texts earlier_digests_;
  Texts copies_;
  std::map<std::string, std::filesystem::path> originals_;
  Texts kernels_;
};

}  // namespace cacheprobe::run
