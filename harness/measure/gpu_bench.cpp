#include "measure/gpu_bench.h"

#include "generate/arguments.h"
#include "support/memo.h"

namespace cacheprobe {
namespace {

// Several times what a host needs to queue two events and a launch.
constexpr double hold_microseconds = 30;

}  // namespace

GpuBench::GpuBench(const Gpu& gpu, const std::string& support_cubin, Profiler* profiler)
    : gpu_(gpu),
      profiler_(profiler),
      support_(support_cubin),
      hold_(support_.function("hold_queue")),
      l2_(support_, gpu.target),
      buffers_(support_, gpu.target),
      results_(sizeof(std::uint64_t)) {}

void GpuBench::select(const Job& job) {
  if (job.point == job_.point) return;
  job_ = {};
  function_ = remembered(modules_, job.cubin, [&] { return Module(*job.cubin); }).function(job.kernel->name);
  addresses_ = buffers_.prepare(*job.point);
  job_ = job;
}

void GpuBench::restore_cache() {
  l2_.restore(job_.point->launch.cache);
  if (job_.point->launch.cache == CacheState::warm) launch(Extent::whole);
}

void GpuBench::launch(Extent extent, std::uint64_t cycles_address, bool sums) {
  const Launch& plan = job_.point->launch;
  const std::uint64_t passes = extent == Extent::idle ? 0 : plan.warmup + (extent == Extent::whole ? plan.passes : 0);
  std::vector<std::byte> arguments =
      pack_arguments(*job_.point, *job_.kernel, passes, {addresses_, results_.address(), cycles_address, sums});
  void* argument = arguments.data();
  launch_kernel(function_, {extent == Extent::idle ? 1 : plan.blocks, plan.threads}, &argument);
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
