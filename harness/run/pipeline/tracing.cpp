#include "run/pipeline/tracing.h"

#include "core/support/memo.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "experiment/trace/record.h"
#include "experiment/trace/replay.h"
#include "experiment/trace/trace_file.h"

namespace cacheprobe::run {
namespace {

Replay replay_for(const experiment::IndexedTrace& trace, const Point& point, const experiment::Variant& code) try {
  return {.prediction = experiment::replay_trace(trace, *point.own, code, *point.target, point.launch.cache)};
} catch (const Unavailable& error) {
  return {.reason = error.what()};
}

// A launch that ran past the limit would cost the point its time too.
void check_time_to_trace(const Metrics& measured, const Target& target, std::optional<double> time_limit_s) {
  const Metric* time_us = measured.find("time_us");
  const double longest_s = time_us != nullptr ? experiment::longest_recording_s(time_us->value / 1e6, target) : 0;
  if (time_limit_s && longest_s > *time_limit_s)
    throw Unavailable(formatted("its instrumented copy may take {:.1f} s; give a longer --time-limit", longest_s));
}

}  // namespace

void Tracer::record(const Point& point, experiment::KernelGpu& gpu, const experiment::KernelLaunch& launch,
                    const Metrics& measured) {
  if (setup_ == point.own->setup) return;
  setup_ = point.own->setup;
  trace_.reset();
  no_trace_.clear();
  try {
    check_time_to_trace(measured, *point.target, uses_.time_limit_s);
    experiment::Trace trace = experiment::record_trace(gpu, launch);
    if (uses_.keep) uses_.keep(point, trace);
    if (uses_.replays) trace_ = std::make_shared<const experiment::IndexedTrace>(std::move(trace));
  } catch (const std::runtime_error& error) {
    no_trace_ = error.what();
  }
}

std::vector<Replay> Tracer::replays_of(const std::vector<const Point*>& points, experiment::KernelGpu& gpu,
                                       std::span<const experiment::KernelLaunch> launches,
                                       std::span<measuring::LaunchResult> results, const Progress& progress) {
  std::vector<Replay> replays(points.size());
  if (!uses_.replays && !uses_.keep) return replays;
  progress("tracing", 0, 0);
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!results[i].error.empty()) continue;
    record(*points[i], gpu, launches[i], results[i].metrics);
    if (!no_trace_.empty() && uses_.keep) results[i].error = "there is no trace to keep: " + no_trace_;
  }
  parallel_for(uses_.replays ? points.size() : 0, [&](std::size_t i) {
    if (results[i].error.empty())
      replays[i] = trace_ ? replay_for(*trace_, *points[i], launches[i].code()) : Replay{.reason = no_trace_};
  });
  return replays;
}

void StoredTraces::add(const Point& point) {
  const experiment::KernelPoint& own = *point.own;
  if (!experiment::has_stored_trace(own.capture.get())) return;
  const std::filesystem::path file = own.capture->folder / experiment::trace_file;
  const auto& trace = remembered(by_folder_, own.capture->folder, [&] { return experiment::load_trace(file); });
  if (const std::string mismatch = experiment::trace_mismatch(trace->trace().launch, own); !mismatch.empty())
    throw InputError({file.string()}, formatted("this trace cannot predict the config's launch: {}", mismatch));
}

Replay StoredTraces::replay(const Point& point, const experiment::Variant& code) const {
  const auto* trace = point.own->capture ? find_mapped(by_folder_, point.own->capture->folder) : nullptr;
  if (trace != nullptr) return replay_for(**trace, point, code);
  return {.reason =
              "only a GPU can measure a kernel of your own; `verify` audits it without one, and the model needs the "
              "trace that `capture --trace` keeps"};
}

void keep_trace_in_capture(const Point& point, const experiment::Trace& trace) {
  const experiment::IndexedTrace checked(trace);
  experiment::save_trace(checked.trace(), point.own->capture->folder / experiment::trace_file);
}

}  // namespace cacheprobe::run
