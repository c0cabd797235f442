// Records the traces of users' own kernels, and has the model replay them.
#pragma once

#include <functional>
#include <span>

#include "core/support/progress.h"
#include "experiment/trace/indexed_trace.h"
#include "run/pipeline/kernel_set.h"

namespace cacheprobe::experiment {
class KernelGpu;
class KernelLaunch;
}  // namespace cacheprobe::experiment

namespace cacheprobe::run {

using TraceKeeper = std::function<void(const Point&, const experiment::Trace&)>;

// What a run does with traces. With neither, it records none.
struct TraceUses {
  bool replays = false;
  TraceKeeper keep = {};
  std::optional<double> time_limit_s = {};  // For each launch.
};

// A point's prediction, or why it has none.
struct Replay {
  std::optional<experiment::TracePrediction> prediction = {};
  std::string reason = {};
};

// Records once for all the points in a row that have one setup, and holds one trace at a time.
class Tracer {
 public:
  explicit Tracer(TraceUses uses) : uses_(std::move(uses)) {}

  // The launches have one setup, and their output has been checked. It passes over those that have failed. A point
  // whose trace is to be kept fails if it has none.
  [[nodiscard]] std::vector<Replay> replays_of(const std::vector<const Point*>& points, experiment::KernelGpu& gpu,
                                               std::span<const experiment::KernelLaunch> launches,
                                               std::span<measuring::LaunchResult> results, const Progress& progress);

 private:
  void record(const Point& point, experiment::KernelGpu& gpu, const experiment::KernelLaunch& launch,
              const Metrics& measured);

  TraceUses uses_;
  std::string setup_;
  std::shared_ptr<const experiment::IndexedTrace> trace_;
  std::string no_trace_;
};

// The traces in the captures of the points that no GPU will run.
class StoredTraces {
 public:
  // Throws InputError for a trace that is damaged, or of another launch.
  void add(const Point& point);

  // The point has been added. Any number of threads may call this at once.
  [[nodiscard]] Replay replay(const Point& point, const experiment::Variant& code) const;

 private:
  std::map<std::filesystem::path, std::shared_ptr<const experiment::IndexedTrace>> by_folder_;
};

// Stores the trace in the point's capture. Throws std::runtime_error.
void keep_trace_in_capture(const Point& point, const experiment::Trace& trace);

}  // namespace cacheprobe::run
