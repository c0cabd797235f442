// Measures the points of users' own kernels.
#include "core/support/clock.h"
#include "core/support/names.h"
#include "experiment/judge/gather.h"
#include "measuring/l2_state.h"
#include "run/pipeline/batches.h"
#include "run/pipeline/by_access.h"
#include "run/pipeline/by_buffer.h"

namespace cacheprobe::run {
namespace {

// Each vector has an element for each point.
struct KernelBatch {
  std::vector<experiment::KernelLaunch> launches;
  std::vector<measuring::LaunchResult> results;
  std::vector<std::optional<CrossCheck>> outputs;
};

// Takes points while they share their buffers, and checks their output. That launch also finds a point that cannot run
// before it can spoil the batch.
KernelBatch begin_kernel_batch(const std::vector<Task>& tasks, std::size_t first, experiment::KernelGpu& gpu,
                               const Watchdog& watchdog, const Progress& progress) {
  constexpr std::size_t most_in_a_batch = 32;
  constexpr double budget_s = 1;
  KernelBatch batch;
  auto start = std::chrono::steady_clock::now();
  for (std::size_t i = first; i < std::min(tasks.size(), first + most_in_a_batch) && !watchdog.interrupted(); ++i) {
    const Task& task = tasks[i];
    if (i > first && (task.point.own->setup != tasks[first].point.own->setup || seconds_since(start) > budget_s)) break;
    progress("checking the output", i, tasks.size());
    const auto& launch =
        batch.launches.emplace_back(gpu, task.point.own, task.kernel.variant,
                                    measuring::LaunchFacts{.number = task.options.number,
                                                           .cache = task.point.launch.cache,
                                                           .further_counters = task.options.further_counters});
    batch.outputs.emplace_back();
    measuring::recording_error(batch.results.emplace_back(), [&] {
      if (task.kernel.audit.verdict == Verdict::invalid_hint)
        throw std::runtime_error("it was not launched, as it would trap: " + task.kernel.audit.reason);
      batch.outputs.back() = gpu.check_output(launch);
    });
    if (i == first) start = std::chrono::steady_clock::now();
  }
  return batch;
}

std::vector<const Point*> points_of_batch(const std::vector<Task>& tasks, std::size_t first, std::size_t size) {
  std::vector<const Point*> points(size);
  for (std::size_t i = 0; i < size; ++i) points[i] = &tasks[first + i].point;
  return points;
}

}  // namespace

void measure_own_kernels(const std::vector<Task>& tasks, experiment::KernelGpu& gpu, const Instruments& with,
                         Watchdog& watchdog, const Progress& progress, const std::function<void()>& save) {
  measuring::GpuExecutor& executor = with.gpu.executor();
  Tracer tracer(with.traces);
  for (std::size_t next = 0; next < tasks.size() && !watchdog.interrupted();) {
    executor.watch_for_sharing();
    KernelBatch batch = begin_kernel_batch(tasks, next, gpu, watchdog, progress);
    const std::size_t size = batch.launches.size();
    if (size == 0) break;
    const Progress within = [&](std::string_view stage, std::size_t done, std::size_t total) {
      progress(stage, next + (total > 0 ? done * size / total : 0), tasks.size());
    };
    const auto all = transformed(batch.launches, [](const measuring::Launchable& launch) { return &launch; });
    measuring::count_and_time(executor, with.counts_here() ? with.counters : nullptr, all, batch.results, within);
    std::vector<std::vector<Metrics>> by_access(size);
    if (with.counts_here()) by_access = count_by_access(gpu, batch.launches, batch.results, within);
    std::vector<std::vector<Metrics>> by_buffer(size);
    for (std::size_t i = 0; i < size; ++i) {
      const experiment::KernelLaunch& launch = batch.launches[i];
      if (!batch.results[i].error.empty()) continue;
      by_buffer[i] =
          with.counts_here()
              ? count_by_buffer(gpu, launch, by_access[i], batch.results[i].metrics, within)
              : buffers_of_bulk_copies(*launch.point(), {}, experiment::why_unmeasured(Method::timing_only, false));
    }
    std::vector<Replay> replays =
        tracer.replays_of(points_of_batch(tasks, next, size), gpu, batch.launches, batch.results, within);
    if (executor.gpu().target.arch >= 80) measuring::release_persisting_lines();
    const bool shared = executor.was_shared();

    const auto held = watchdog.lock();
    for (std::size_t i = 0; i < size; ++i) {
      Evidence& evidence = tasks[next++].evidence;
      evidence.measurement = std::move(batch.results[i]);
      evidence.measurement.shared = shared;
      evidence.output = batch.outputs[i];
      evidence.by_access = std::move(by_access[i]);
      evidence.by_buffer = std::move(by_buffer[i]);
      evidence.replayed = std::move(replays[i].prediction);
      evidence.unpredictable = replays[i].reason;
    }
    if (next < tasks.size()) save();
  }
}

}  // namespace cacheprobe::run
