#include "measure/gpu_bench.h"

#include "generate/arguments.h"
#include "support/memo.h"

namespace cacheprobe {
namespace {

// Several times what a host needs to queue two events and a launch.
constexpr double hold_microseconds = 30;

// In the results, after the checksum.
constexpr std::uint64_t timings_offset = 8;

std::uint64_t launched_threads(const Job& job) {
  return job.kernel->timed ? job.point->launch.warps() * ptx::warp_size : job.point->launch.threads;
}

}  // namespace

GpuBench::GpuBench(const Gpu& gpu, const std::string& support_cubin, Profiler* profiler)
    : gpu_(gpu),
      profiler_(profiler),
      support_(support_cubin),
      hold_(support_.function("hold_queue")),
      prime_(support_.function("prime_l2")),
      l2_(support_, gpu.target),
      buffers_(support_, gpu.target),
      results_(timings_offset + most_streams * sizeof(ptx::Timings)) {}

CUfunction GpuBench::function_of(const Job& job) {
  return remembered(modules_, job.cubin, [&] { return Module(*job.cubin); })
      .function(job.kernel->name, job.point->launch.carveout);
}

void GpuBench::select(const Job& job) {
  if (job.point == job_.point && job.kernel == job_.kernel) return;
  job_ = {};
  function_ = function_of(job);
  addresses_ = buffers_.prepare(*job.point);
  job_ = job;
}

void GpuBench::restore_cache() {
  l2_.restore(job_.point->launch.cache);
  if (job_.point->launch.cache == CacheState::warm) launch(Extent::whole);
}

void GpuBench::launch(Extent extent, std::uint64_t timings_address, bool sums) {
  const Launch& plan = job_.point->launch;
  const std::uint64_t passes = extent == Extent::idle ? 0 : plan.warmup + (extent == Extent::whole ? plan.passes : 0);
  std::vector<std::byte> arguments = pack_arguments(
      *job_.point, *job_.kernel, passes, {addresses_, results_.address(), timings_address, sums, job_.turns});
  void* argument = arguments.data();
  launch_kernel(function_, {extent == Extent::idle ? 1 : plan.blocks, launched_threads(job_)}, &argument);
}

ChecksumRun GpuBench::checksum(const Job& job) {
  select(job);
  ChecksumRun run{0, addresses_};
  CACHEPROBE_CUDA(cuMemsetD8, results_.address(), 0, sizeof run.sum);
  launch(Extent::whole, 0, true);
  CACHEPROBE_CUDA(cuMemcpyDtoH, &run.sum, results_.address(), sizeof run.sum);
  return run;
}

// One launch at a time: with more work queued behind it, the second event comes about a microsecond later.
TimeSample GpuBench::time(const Trial& trial) {
  select(*trial.job);
  if (profiler_ != nullptr) profiler_->switch_off();
  const bool clocked = job_.point->chases();
  restore_cache();
  launch_with(hold_, {}, static_cast<ptx::u64>(hold_microseconds * gpu_.target.clock_mhz.value()));
  start_.record();
  launch(trial.extent, clocked ? results_.address() : 0);
  stop_.record();
  synchronize();
  std::uint64_t cycles = 0;
  if (clocked) CACHEPROBE_CUDA(cuMemcpyDtoH, &cycles, results_.address(), sizeof cycles);
  return {stop_.microseconds_since(start_), static_cast<double>(cycles)};
}

TwinRun GpuBench::run_twin(const Job& twin, bool primed) {
  select(twin);
  const Point& point = *twin.point;
  const std::uint64_t timings = results_.address() + timings_offset;
  l2_.restore(point.launch.cache);
  if (point.launch.cache == CacheState::warm) launch(Extent::whole, timings);
  for (std::size_t i = 0; primed && i < point.streams.size(); ++i) {
    const Addresses& at = point.streams[i].addresses;
    launch_with(prime_, filling_grid(gpu_.target), ptx::u64{addresses_[i] + at.offset}, ptx::u64{at.stride},
                ptx::u64{at.elements()}, ptx::u32{0});
  }
  TwinRun run{{0, addresses_}, std::vector<ptx::Timings>(point.streams.size()), 0};
  const std::size_t bytes = run.streams.size() * sizeof(ptx::Timings);
  CACHEPROBE_CUDA(cuMemsetD8, results_.address(), 0, timings_offset + bytes);
  start_.record();
  launch(Extent::whole, timings);
  stop_.record();
  CACHEPROBE_CUDA(cuMemcpyDtoH, &run.checksum.sum, results_.address(), sizeof run.checksum.sum);
  CACHEPROBE_CUDA(cuMemcpyDtoH, run.streams.data(), timings, bytes);
  run.microseconds = stop_.microseconds_since(start_);
  return run;
}

std::uint64_t GpuBench::resident_blocks(const Job& job) {
  int blocks = 0;
  CACHEPROBE_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function_of(job),
                  static_cast<int>(launched_threads(job)), 0);
  return static_cast<std::uint64_t>(blocks);
}

std::string GpuBench::missing_counter(const std::string& counter) { return profiler_->missing(counter); }

std::vector<std::vector<double>> GpuBench::count(const std::vector<Trial>& trials,
                                                 const std::vector<std::string>& counters,
                                                 const std::function<void(std::size_t)>& launched) {
  const auto prepare = [&](std::size_t i) {
    select(*trials[i].job);
    restore_cache();
  };
  return profiler_->collect(counters, trials.size(), prepare, [&](std::size_t i) {
    launch(trials[i].extent);
    launched(i);
  });
}

}  // namespace cacheprobe
