#include "measuring/gpu_executor.h"

#include "core/support/error.h"
#include "core/support/memo.h"
#include "experiment/streams/walk.h"

namespace cacheprobe::measuring {
namespace {

// Several times what a host needs to queue two events and a launch.
constexpr double hold_microseconds = 30;

// In the results, after the ptx::Report and the pacer's word.
constexpr std::size_t held_offset = 64;
constexpr std::size_t timings_offset = ptx::line_bytes;

cuda::Grid planned_grid(const Job& job) {
  const experiment::Launch& launch = job.point->launch;
  cuda::Grid grid{launch.blocks, job.kernel->timed ? launch.warps() * ptx::warp_size : launch.threads};
  for (const experiment::Phase& phase : job.point->phases())
    grid.shared_bytes = std::max(grid.shared_bytes, experiment::shared_bytes(phase));
  return grid;
}

}  // namespace

GpuExecutor::GpuExecutor(const cuda::Gpu& gpu, const std::string& support_cubin, cuda::Profiler* profiler)
    : gpu_(gpu),
      profiler_(profiler),
      support_(support_cubin),
      prime_(support_.function("prime_l2")),
      l2_(support_, gpu.target),
      buffers_(support_, gpu.target),
      results_(timings_offset + 2 * most_streams * sizeof(ptx::Timings)),
      queue_(support_, gpu.target, results_.address() + held_offset) {
  CACHEPROBE_CUDA(cuMemsetD8, cuda::device_pointer(results_.address()), 0, timings_offset);
}

CUfunction GpuExecutor::function_of(const Job& job, std::uint64_t carveout) {
  return remembered(modules_, job.cubin, [&] { return cuda::Module(*job.cubin); }).function(job.kernel->name, carveout);
}

void GpuExecutor::select(const Job& job) {
  if (job.point == job_.point && job.kernel == job_.kernel) return;
  job_ = {};
  settings_.reset();
  function_ = function_of(job, job.point->launch.carveout);
  places_ = buffers_.prepare(*job.point);
  addresses_.clear();
  for (const experiment::StreamPlace& place : places_) addresses_.push_back(place.buffer);
  grid_ = planned_grid(job);
  grid_.window = settings_.emplace(*job.point, addresses_, gpu_.index).window();
  if (job.kernel->phases > 1) {
    grid_.blocks = std::min(grid_.blocks, resident_blocks(job) * gpu_.target.sms);
    grid_.cooperative = grid_.blocks > 1;
  }
  job_ = job;
}

void GpuExecutor::restore_cache() {
  settings_->release_lines();
  l2_.restore(job_.point->launch.cache);
  if (job_.point->launch.cache == CacheState::warm) launch(experiment::Extent::whole);
}

void GpuExecutor::launch(experiment::Extent extent, std::uint64_t timings_address, bool sums) {
  std::vector<std::byte> arguments = experiment::pack_arguments(
      *job_.point, *job_.kernel, extent, {places_, results_.address(), timings_address, sums, job_.turns});
  void* argument = arguments.data();
  cuda::Grid grid = grid_;
  if (extent.idle) grid.blocks = 1;
  cuda::launch_kernel(function_, grid, &argument);
}

ChecksumRun GpuExecutor::checksum(const Job& job) {
  select(job);
  ChecksumRun run{0, addresses_};
  CACHEPROBE_CUDA(cuMemsetD8, cuda::device_pointer(results_.address()), 0, sizeof run.sum);
  start_.record();
  launch(experiment::Extent::whole, 0, true);
  stop_.record();
  CACHEPROBE_CUDA(cuMemcpyDtoH, &run.sum, cuda::device_pointer(results_.address()), sizeof run.sum);
  run.microseconds = stop_.microseconds_since(start_);
  return run;
}

// One launch at a time: with more work queued behind it, the second event comes about a microsecond later.
TimeSample GpuExecutor::time(const Trial& trial) {
  select(*trial.job);
  if (profiler_ != nullptr) profiler_->switch_off();
  const std::uint64_t clock_address = job_.point->chases() ? results_.address() + timings_offset : 0;
  restore_cache();
  queue_.hold(hold_microseconds);
  start_.record();
  launch(trial.extent, clock_address);
  stop_.record();
  cuda::synchronize();
  std::array<std::uint64_t, timings_offset / 8 + 1> words{};
  CACHEPROBE_CUDA(cuMemcpyDtoH, words.data(), cuda::device_pointer(results_.address()), sizeof words);
  // Older GPUs update their timer too seldom for this.
  const double held_us = static_cast<double>(words[held_offset / 8]) / 1000;
  return {stop_.microseconds_since(start_), static_cast<double>(words.back()),
          held_us > 0 && gpu_.target.arch >= 70 ? gpu_.target.clock_mhz.value() * hold_microseconds / held_us : 0};
}

double GpuExecutor::usual_restoring_us(CacheState state) {
  return remembered(usual_restoring_us_, state, [&] {
    std::array<double, 5> samples{};
    for (double& sample : samples) {
      queue_.hold(2 * hold_microseconds);
      restoring_.record();
      l2_.restore(state);
      restored_.record();
      cuda::synchronize();
      sample = restored_.microseconds_since(restoring_);
    }
    return *std::min_element(samples.begin(), samples.end());
  });
}

// All of it is queued before any of it runs, since the driver gives an idle GPU to whoever else is waiting. The probe
// notices for itself if it is stopped; before that, it shows in the time that restoring L2 takes.
ProbeRun GpuExecutor::run_probe(const Job& probe, bool primed) {
  select(probe);
  const experiment::Point& point = *probe.point;
  const double longest_restoring_us = 1.25 * usual_restoring_us(point.launch.cache) + 50;
  const std::uint64_t timings = results_.address() + timings_offset;
  const bool warms = point.launch.cache == CacheState::warm;
  // The launch that warms L2 has timings of its own, after the others.
  ProbeRun run{{0, addresses_}, std::vector<ptx::Timings>(2 * point.streams.size())};
  const std::size_t bytes = point.streams.size() * sizeof(ptx::Timings);
  settings_->release_lines();
  CACHEPROBE_CUDA(cuMemsetD8, cuda::device_pointer(results_.address()), 0, timings_offset + 2 * bytes);
  queue_.hold(5 * hold_microseconds);
  restoring_.record();
  l2_.restore(point.launch.cache);
  restored_.record();
  if (warms) {
    launch(experiment::Extent::whole, timings + bytes);
    CACHEPROBE_CUDA(cuMemsetD8, cuda::device_pointer(results_.address()), 0, sizeof run.checksum.sum);
  }
  for (std::size_t i = 0; primed && i < point.streams.size(); ++i) {
    const experiment::Addresses& at = point.streams[i].addresses;
    cuda::launch_with(prime_, filling_grid(gpu_.target), ptx::u64{addresses_[i] + at.offset}, ptx::u64{at.stride},
                      ptx::u64{at.elements()}, ptx::u32{0});
  }
  start_.record();
  launch(experiment::Extent::whole, timings);
  stop_.record();
  CACHEPROBE_CUDA(cuMemcpyDtoH, &run.checksum.sum, cuda::device_pointer(results_.address()), sizeof run.checksum.sum);
  CACHEPROBE_CUDA(cuMemcpyDtoH, run.streams.data(), cuda::device_pointer(timings), 2 * bytes);
  run.microseconds = stop_.microseconds_since(start_);
  run.interrupted =
      restored_.microseconds_since(restoring_) > longest_restoring_us ||
      std::any_of(run.streams.begin(), run.streams.end(), [](const ptx::Timings& t) { return t.interruptions > 0; });
  run.streams.resize(point.streams.size());
  return run;
}

// The driver's answer counts its own KiB for each block against the carveout. A cooperative launch is held to that, but
// a plain one with no shared memory is given what it needs, so it is asked about with all the room there is.
std::uint64_t GpuExecutor::resident_blocks(const Job& job) {
  const cuda::Grid grid = planned_grid(job);
  const bool has_room = grid.shared_bytes == 0 && job.kernel->phases == 1;
  int blocks = 0;
  CACHEPROBE_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                  function_of(job, has_room ? 100 : job.point->launch.carveout), static_cast<int>(grid.threads),
                  static_cast<std::size_t>(grid.shared_bytes));
  job_ = {};  // Its function may be this one, whose carveout has just changed.
  return static_cast<std::uint64_t>(blocks);
}

bool GpuExecutor::is_shared() { return queue_.finds_another_process(); }

bool GpuExecutor::is_lost() { return cuda::driver().cuCtxSynchronize() != CUDA_SUCCESS; }

void GpuExecutor::launch_for_profiler(const Trial& trial) {
  if (cuda::driver().start_profiler == nullptr) throw Unavailable("the driver has no cuProfilerStart");
  select(*trial.job);
  restore_cache();
  cuda::synchronize();
  cuda::check_cuda(cuda::driver().start_profiler(), "cuProfilerStart");
  launch(trial.extent);
  cuda::synchronize();
  cuda::check_cuda(cuda::driver().stop_profiler(), "cuProfilerStop");
}

std::string GpuExecutor::missing_counter(const std::string& counter) { return profiler_->missing(counter); }

std::vector<CounterRows> GpuExecutor::count(const std::vector<CountRequest>& requests, const Launched& launched) {
  std::vector<cuda::Profiler::Request> ranges;
  for (const CountRequest& request : requests) {
    const auto prepare = [&](std::size_t i) {
      select(*request.trials[i].job);
      restore_cache();
    };
    const auto launch_trial = [&](std::size_t i) {
      launch(request.trials[i].extent);
      launched(request.trials[i]);
    };
    ranges.push_back({request.counters, request.trials.size(), prepare, launch_trial});
  }
  return profiler_->collect(ranges);
}

}  // namespace cacheprobe::measuring
