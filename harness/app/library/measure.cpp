#include "cacheprobe/measure.h"

#include <utility>

#include "core/support/text.h"
#include "cuda/gpu.h"
#include "cuda/profiler.h"
#include "measuring/counting.h"
#include "measuring/l2_state.h"
#include "measuring/queue_hold.h"
#include "results/report/columns.h"
#include "run/pipeline/toolchain.h"

namespace cacheprobe {
namespace {

using Callable = std::function<void()>;

// What the caller's own code threw. It is no std::runtime_error, so nothing on the way takes it for ours.
struct CallerThrew {
  std::exception_ptr thrown;
};

// The runtime would make device 0's primary context current on its first call, and keep it for good. So does this.
cuda::Gpu callers_gpu() try {
  CUcontext context = nullptr;
  CACHEPROBE_CUDA(cuCtxGetCurrent, &context);
  if (context == nullptr) {
    static_cast<void>(cuda::query_gpu(0));
    CACHEPROBE_CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CACHEPROBE_CUDA(cuCtxSetCurrent, context);
  }
  CUdevice device = 0;
  CACHEPROBE_CUDA(cuCtxGetDevice, &device);
  return cuda::query_gpu(device);
} catch (const cuda::CudaError& error) {
  throw Unavailable(error.what());
}

// A trial of no phases is a kernel that makes no access, which shows the background traffic of a launch.
class CallerCounters final : public measuring::CounterSource {
 public:
  CallerCounters(const cuda::Gpu& gpu, const cuda::Module& support, const Callable& work, const Callable& restore,
                 CacheState state)
      : work_(work),
        restore_(restore),
        state_(state),
        has_evict_last_(gpu.target.arch >= 80),
        profiler_(current_context(), gpu.index),
        idle_(support.function("read_through_l2")),
        l2_(support, gpu.target) {
    profiler_.expect_groups(
        measuring::usual_groups([this](const std::string& name) { return profiler_.missing(name).empty(); }));
  }

  std::string missing_counter(const std::string& counter) override { return profiler_.missing(counter); }

  std::vector<measuring::CounterRows> count(const std::vector<measuring::CountRequest>& requests,
                                            const Launched& /*launched*/) override {
    std::vector<cuda::Profiler::Request> ranges;
    for (const measuring::CountRequest& request : requests) {
      const auto works = [&request](std::size_t i) { return request.trials[i].extent.phases > 0; };
      ranges.push_back({request.counters, request.trials.size(), [this, works](std::size_t i) { prepare(works(i)); },
                        [this, works](std::size_t i) { launch(works(i)); }});
    }
    return profiler_.collect(ranges);
  }

  // The caller's streams need not wait for ours, nor ours for them.
  static void call(const Callable& callable) {
    if (!callable) return;
    cuda::synchronize();
    try {
      callable();
    } catch (...) {
      throw CallerThrew{std::current_exception()};
    }
    cuda::synchronize();
  }

 private:
  void prepare(bool works) const {
    if (works) call(restore_);
    if (has_evict_last_) measuring::release_persisting_lines();
    l2_.restore(state_);
    if (!works || state_ != CacheState::warm) return;
    call(work_);
    call(restore_);
  }

  void launch(bool works) const {
    if (works) return call(work_);
    cuda::launch_with(idle_, {}, ptx::u64{0}, ptx::u64{0}, ptx::u32{0});
    cuda::synchronize();
  }

  static CUcontext current_context() {
    CUcontext context = nullptr;
    CACHEPROBE_CUDA(cuCtxGetCurrent, &context);
    return context;
  }

  const Callable& work_;
  const Callable& restore_;
  CacheState state_;
  bool has_evict_last_;
  cuda::Profiler profiler_;
  CUfunction idle_;
  measuring::L2State l2_;
};

Metrics count_work(measuring::CounterSource& source, const std::vector<std::string>& further) {
  // The counters are read as for a kernel of one phase that may store.
  experiment::Point point;
  point.streams.emplace_back().access.op = Op::store;
  const experiment::Kernel kernel;
  const measuring::Job job{&point, &kernel, nullptr, further};
  const Readings readings =
      measuring::read_counters(source, {{&job, 0, 1}}, [](std::string_view, std::size_t, std::size_t) {}).front();
  Metrics metrics = counter_metrics(readings, {});
  // Finding out takes more launches, so it is done only where a prefetch would matter.
  const Metrics if_prefetching = counter_metrics(readings, {.prefetches = true});
  if (if_prefetching.absent != metrics.absent && measuring::makes_prefetches(source, job)) {
    metrics = if_prefetching;
    metrics.absent["l2_hit_rate"] = prefetch_hits_reason;
  }
  for (const std::string& name : further) {
    if (!readings.further.contains(name)) metrics.absent[name] = source.missing_counter(name);
  }

  // An upper bound would hold of a launch that failed.
  const auto is_nothing = [&](const char* name) {
    return metrics.values.at(name).value <= 3 * metrics.values.at(name).uncertainty;
  };
  if (is_nothing("load_instructions") && is_nothing("store_instructions") && is_nothing("l2_read_sectors")) {
    for (const auto& entry : std::exchange(metrics.values, {})) metrics.absent[entry.first] = "";
    for (auto& entry : metrics.absent) entry.second = "the work neither loaded nor stored; did its launch fail?";
  }
  return metrics;
}

Metrics count_undisturbed(const cuda::Gpu& gpu, const Callable& work, const Callable& restore, CacheState state,
                          const std::vector<std::string>& further) {
  const cuda::Module support(run::LocalToolchain(cuda::DiskCache::standard()).support_module(gpu.target.arch));
  const cuda::DeviceMemory held(sizeof(std::uint64_t));
  const measuring::QueueHold queue(support, gpu.target, held.address());
  const bool was_shared = queue.finds_another_process();
  Metrics metrics;
  {
    CallerCounters source(gpu, support, work, restore, state);
    metrics = count_work(source, further);
  }
  // With no values there is nothing to distrust, and why_unmeasurable() must not remember a passing cause.
  if (!metrics.values.empty() && (was_shared || queue.finds_another_process()))
    throw Unavailable("another process is using the GPU, so L2 would not be the work's alone");
  return metrics;
}

}  // namespace

double Measurement::at(const std::string& metric) const {
  if (const auto value = values.find(metric); value != values.end()) return value->second;
  const std::string otherwise = unavailable.empty() ? "there is no such metric" : unavailable;
  throw std::runtime_error(
      formatted("{} is absent: {}", metric, absent.contains(metric) ? absent.at(metric) : otherwise));
}

Measurement measure(const Callable& work, Cache cache, const Callable& restore,
                    const std::vector<std::string>& counters) try {
  if (!work) throw std::runtime_error("measure() was given no work");
  const cuda::Gpu gpu = callers_gpu();
  // The first call loads the kernels, and shows a fault before the profiler can be blamed for it.
  CallerCounters::call(restore);
  CallerCounters::call(work);

  constexpr std::array states{CacheState::cold, CacheState::full, CacheState::dirty, CacheState::warm};
  CacheState state = states.at(static_cast<std::size_t>(cache));
  if (state == CacheState::cold && !gpu.target.can_empty_l2()) state = CacheState::full;
  const Metrics metrics = count_undisturbed(gpu, work, restore, state, counters);

  Measurement measured{
      "",
      {},
      metrics.absent,
      formatted("on {}, from a {} L2:\n{}", gpu.target.name, name_of(state), results::metrics_text(metrics))};
  for (const auto& [name, metric] : metrics.values) measured.values[name] = metric.value;
  for (const auto& [name, reason] : metrics.absent) measured.text += formatted("  no {}: {}\n", name, reason);
  return measured;
} catch (const Unavailable& error) {
  return {error.what(), {}, {}, formatted("nothing, as {}", error.what())};
} catch (const CallerThrew& caller) {
  std::rethrow_exception(caller.thrown);
}

std::string why_unmeasurable() {
  static const std::string reason = measure([] {}).unavailable;
  return reason;
}

}  // namespace cacheprobe
