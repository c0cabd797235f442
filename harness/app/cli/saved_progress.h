#pragma once

#include <filesystem>
#include <optional>

#include "core/result/result.h"

namespace cacheprobe::app {

// Whether the point was measured or predicted to its end.
[[nodiscard]] bool is_finished(const PointResult& point);

[[nodiscard]] bool was_not_reached(const PointResult& point);

// Where an unfinished run is kept. That is the file of --json if doing so loses nothing, and otherwise a file beside
// it, so that an earlier result stays whole until the new one is.
class SavedProgress {
 public:
  // With no regular file, as for "-" or a pipe, nothing is saved.
  explicit SavedProgress(const std::string& json);

  [[nodiscard]] bool has_a_file() const { return !result_.empty(); }

  // The saved run that got furthest, if there is any. Throws InputError.
  [[nodiscard]] std::optional<RunResult> resume();

  // Call it in a process that has replaced one that saved just before.
  void take_over();

  // Returns the file that has the most of this run's sweep, or an empty path. Throws std::system_error.
  std::filesystem::path save(const RunResult& run);

  // Removes the partial file once `run` is written, unless it holds another sweep or more of this one.
  void discard(const RunResult& run) const;

 private:
  std::filesystem::path result_;
  std::filesystem::path partial_;
  std::optional<std::size_t> stored_points_ = 0;  // How many finished points result_ holds, if that is known.
  std::optional<RunResult> stopped_;  // What an earlier run left in partial_, until this run resumes or replaces it.
};

}  // namespace cacheprobe::app
