#include "cli/saved_progress.h"

#include "report/json.h"
#include "report/json_reader.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/printable.h"

namespace cacheprobe {

namespace fs = std::filesystem;

bool is_finished(const PointResult& point) {
  return point.status != Status::error && point.status != Status::unsupported;
}

SavedProgress::SavedProgress(const std::string& json) {
  std::error_code ignored;
  if (json.empty() || json == "-" || is_stream(json)) return;
  result_ = json;
  partial_ = json + ".partial";
  if (fs::exists(result_, ignored) && !fs::is_empty(result_, ignored)) at_stake_.reset();
  // It will be replaced or removed, so it must be one of ours.
  if (has_partial()) static_cast<void>(load_result(partial_));
}

bool SavedProgress::has_partial() const {
  std::error_code ignored;
  return fs::exists(partial_, ignored) && !fs::is_empty(partial_, ignored);
}

std::optional<RunResult> SavedProgress::resume() {
  if (has_partial()) return load_result(partial_);
  if (at_stake_) return std::nullopt;
  RunResult earlier = load_result(result_);
  at_stake_ = earlier.count_points(is_finished);
  return earlier;
}

void SavedProgress::take_over() {
  if (!has_partial()) at_stake_ = 0;
}

fs::path SavedProgress::save(const RunResult& run) {
  if (result_.empty()) return {};
  if (at_stake_ && run.kept_points >= *at_stake_) {
    replace_file(result_, printable(json_report(run)));
    discard();
    return result_;
  }
  // The same figures are no less private in the other file.
  if (!has_partial()) {
    replace_file(partial_, "");
    fs::permissions(partial_, fs::status(result_).permissions());
  }
  replace_file(partial_, printable(json_report(run)));
  return partial_;
}

void SavedProgress::discard() const {
  std::error_code ignored;
  if (!partial_.empty()) fs::remove(partial_, ignored);
}

}  // namespace cacheprobe
