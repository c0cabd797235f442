#include "app/cli/saved_progress.h"

#include <utility>

#include "core/support/files.h"
#include "core/support/paths.h"
#include "core/support/printable.h"
#include "results/report/json.h"
#include "results/report/json_reader.h"

namespace cacheprobe::app {

namespace {

namespace fs = std::filesystem;

bool has_content(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored) && !fs::is_empty(file, ignored);
}

bool are_of_one_sweep(const RunResult& one, const RunResult& other) {
  const auto same_points = [](const ExperimentResult& a, const ExperimentResult& b) {
    return std::ranges::equal(a.points, b.points, {}, &PointResult::params, &PointResult::params);
  };
  return std::ranges::equal(one.experiments, other.experiments, same_points);
}

bool got_further(const RunResult& one, const RunResult& other) {
  return are_of_one_sweep(one, other) && one.count_points(is_finished) > other.count_points(is_finished);
}

}  // namespace

bool was_not_reached(const PointResult& point) { return contains(point.reasons, unfinished_reason); }

bool is_finished(const PointResult& point) {
  return point.status != Status::error && point.status != Status::unsupported;
}

SavedProgress::SavedProgress(const std::string& json) {
  if (json.empty() || json == "-" || is_stream(json)) return;
  result_ = json;
  partial_ = json + ".partial";
  if (has_content(result_)) stored_points_.reset();
  if (has_content(partial_)) stopped_ = results::load_result(partial_);
}

std::optional<RunResult> SavedProgress::resume() {
  std::optional<RunResult> earlier;
  if (has_content(result_)) earlier = results::load_result(result_);
  // A whole result is what the stopped run was to replace, so its figures are the older ones.
  const bool is_further =
      earlier && stopped_ && earlier->count_points(was_not_reached) > 0 && got_further(*earlier, *stopped_);
  if (std::optional<RunResult> stopped = std::exchange(stopped_, std::nullopt); stopped && !is_further) return stopped;
  if (earlier) stored_points_ = earlier->count_points(is_finished);
  return earlier;
}

void SavedProgress::take_over() {
  if (!stopped_) stored_points_ = 0;
}

fs::path SavedProgress::save(const RunResult& run) {
  if (result_.empty()) return {};
  if (stored_points_ && run.kept_points >= *stored_points_) {
    replace_file(result_, printable(results::json_report(run)));
    discard(run);
    return result_;
  }
  if (stopped_ && got_further(*stopped_, run)) return partial_;
  // The partial file gets the result's permissions, since it holds the same figures.
  if (!has_content(partial_)) {
    replace_file(partial_, "");
    fs::permissions(partial_, fs::status(result_).permissions());
  }
  replace_file(partial_, printable(results::json_report(run)));
  stopped_.reset();
  return partial_;
}

void SavedProgress::discard(const RunResult& run) const {
  if (partial_.empty() || (stopped_ && (!are_of_one_sweep(*stopped_, run) || got_further(*stopped_, run)))) return;
  std::error_code ignored;
  fs::remove(partial_, ignored);
}

}  // namespace cacheprobe::app
