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

  // The furthest that a run got, if there is any. Throws InputError.
  [[nodiscard]] std::optional<RunResult> resume();

  // For a process that goes on from one that has just saved.
  void take_over();

  // Returns the file that has the most of this run's sweep, or an empty path. Throws std::system_error.
  std::filesystem::path save(const RunResult& run);

  // For when `run` has been written to the result's file. What was saved of another sweep, or more of this one, stays.
  void discard(const RunResult& run) const;

 private:
  std::filesystem::path result_;
  std::filesystem::path partial_;
  std::optional<std::size_t> at_stake_ = 0;  // The finished points in the result's file; none if they are not known.
  std::optional<RunResult> stopped_;         // What another run left in the file beside it, until that is taken up.
};

}  // namespace cacheprobe::app
