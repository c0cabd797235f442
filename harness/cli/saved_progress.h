#pragma once

#include <filesystem>
#include <optional>

#include "judge/result.h"

namespace cacheprobe {

// Whether the point was measured or predicted to its end.
[[nodiscard]] bool is_finished(const PointResult& point);

// Where an unfinished run is kept. That is the file of --json if doing so loses nothing, and otherwise a file beside
// it, so that an earlier result stays whole until the new one is.
class SavedProgress {
 public:
  // With no regular file, as for "-" or a pipe, nothing is saved.
  explicit SavedProgress(const std::string& json);

  [[nodiscard]] bool has_a_file() const { return !result_.empty(); }

  // The latest that was saved, if there is any. Throws InputError.
  [[nodiscard]] std::optional<RunResult> resume();

  // For a process that goes on from one that has just saved.
  void take_over();

  // Returns the file that it wrote, or an empty path. Throws std::system_error.
  std::filesystem::path save(const RunResult& run);

  // For when the whole result has been written.
  void discard() const;

 private:
  [[nodiscard]] bool has_partial() const;

  std::filesystem::path result_;
  std::filesystem::path partial_;
  std::optional<std::size_t> at_stake_ = 0;  // The finished points in the result's file; none if they are not known.
};

}  // namespace cacheprobe
