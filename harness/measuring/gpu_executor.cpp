#include "measuring/gpu_executor.h"

#include <algorithm>

#include "core/result/readings.h"

namespace cacheprobe::measuring {
namespace {

// What a timed trial leaves on the device. The two are a line apart, so that a chase finds nothing of its own in L2.
struct Clocks {
  std::uint64_t held_ns;
  std::array<std::uint64_t, 15> rest_of_line;
  std::uint64_t cycles;
};

bool uses_empty_kernel(const Trial& trial) { return trial.extent.phases == 0 && !trial.work->facts().stops_early; }

void prepare(const Trial& trial) {
  if (!uses_empty_kernel(trial)) trial.work->prepare();
}

bool depends_on_cache(const CountRequest& request) {
  return std::ranges::any_of(request.counters, [](const std::string& name) {
    return name != counters::load_requests && name != counters::store_requests;
  });
}

}  // namespace

GpuExecutor::GpuExecutor(const cuda::Gpu& gpu, const std::string& support_cubin, cuda::Profiler* profiler)
    : gpu_(gpu),
      profiler_(profiler),
      support_(support_cubin),
      l2_(support_, gpu.target),
      clocks_(sizeof(Clocks)),
      queue_(support_, gpu.target, clocks_.address() + offsetof(Clocks, held_ns)) {}

void GpuExecutor::restore_cache(const Trial& trial) const {
  const LaunchFacts& facts = trial.work->facts();
  if (facts.keeps_lines) release_persisting_lines();
  const CacheState state = trial.cache.value_or(facts.cache);
  l2_.restore(state);
  if (uses_empty_kernel(trial)) return;
  for (int i = state == CacheState::warm ? -1 : 0; i < trial.earlier_launches; ++i) {
    trial.work->launch(Extent::whole, 0);
    trial.work->prepare();
  }
}

void GpuExecutor::launch(const Trial& trial, std::uint64_t cycles_address) const {
  if (uses_empty_kernel(trial)) return l2_.launch_empty_kernel();
  trial.work->launch(trial.extent, cycles_address);
}

// One launch at a time: with more work queued behind it, the second event comes about a microsecond later. The profiler
// may stay on, as it changes no time outside its ranges.
TimeSample GpuExecutor::time(const Trial& trial) {
  return watch_.during(trial.work, [&] {
    prepare(trial);
    sharing_.glance();
    restore_cache(trial);
    queue_.hold(hold_microseconds);
    start_.record();
    launch(trial, clocks_.address() + offsetof(Clocks, cycles));
    stop_.record();
    cuda::synchronize();
    Clocks clocks{};
    CACHEPROBE_CUDA(cuMemcpyDtoH, &clocks, cuda::device_pointer(clocks_.address()), sizeof clocks);
    // The hold lasts a known number of cycles, so its time gives the clock. Older GPUs update their timer too seldom.
    const double held_us = static_cast<double>(clocks.held_ns) / 1000;
    const bool gives_clock = held_us > 0 && gpu_.target.arch >= 70;
    return TimeSample{.microseconds = stop_.microseconds_since(start_),
                      .cycles = static_cast<double>(clocks.cycles),
                      .clock_mhz = gives_clock ? gpu_.target.clock_mhz.value() * hold_microseconds / held_us : 0};
  });
}

// The profiler's own pauses must not count against a time limit, so these launches have none.
std::vector<CounterRows> GpuExecutor::count(const std::vector<CountRequest>& requests, const Launched& launched) {
  std::vector<cuda::Profiler::Request> ranges;
  for (const CountRequest& request : requests) {
    const auto before_range = [&](std::size_t i) {
      prepare(request.trials[i]);
      if (!depends_on_cache(request)) return;
      sharing_.glance();
      restore_cache(request.trials[i]);
    };
    const auto in_range = [&](std::size_t i) {
      const Trial& trial = request.trials[i];
      launch(trial);
      if (uses_empty_kernel(trial)) cuda::synchronize();  // As work on streams that are not ours has to.
      watch_.note_launch(*trial.work);
      launched(trial);
    };
    ranges.push_back({request.counters, request.trials.size(), before_range, in_range});
  }
  watch_.note_launch(*requests.front().trials.front().work);
  return watch_.during(nullptr, [&] { return profiler_->collect(ranges); });
}

cuda::InstructionCounts GpuExecutor::count_sectors(const Launchable& work) {
  watch_.note_launch(work);
  return watch_.during(nullptr, [&] {
    work.prepare();
    return profiler_->count_sectors(work.facts().kernel, [&] { work.launch(Extent::whole, 0); });
  });
}

void GpuExecutor::launch_for_profiler(const Trial& trial) {
  if (cuda::driver().start_profiler == nullptr) throw Unavailable("the driver has no cuProfilerStart");
  prepare(trial);
  restore_cache(trial);
  cuda::synchronize();
  cuda::check_cuda(cuda::driver().start_profiler(), "cuProfilerStart");
  launch(trial);
  cuda::synchronize();
  cuda::check_cuda(cuda::driver().stop_profiler(), "cuProfilerStop");
}

bool GpuExecutor::watch_for_sharing() {
  return watch_.during(nullptr, [&] { return sharing_.begin(); });
}

bool GpuExecutor::was_shared() {
  return watch_.during(nullptr, [&] { return sharing_.has_seen_another_process(); });
}

}  // namespace cacheprobe::measuring
