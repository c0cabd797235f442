#include "cacheprobe/measure.h"

#include <utility>

#include "app/library/buffer_counter.h"
#include "app/library/work_traces.h"
#include "core/result/metric_kinds.h"
#include "core/support/names.h"
#include "core/support/text.h"
#include "experiment/trace/work_prediction.h"
#include "measuring/counting.h"
#include "measuring/gpu_executor.h"
#include "measuring/measure.h"
#include "results/report/columns.h"
#include "run/pipeline/toolchain.h"

namespace cacheprobe {
namespace {

using Callable = std::function<void()>;

constexpr const char* idle_work = "the work neither loaded nor stored; did its launch fail?";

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

// The caller's streams do not wait for ours, nor ours for them, so the whole context is waited for on both sides.
void call_back(const Callable& callable) {
  if (!callable) return;
  cuda::synchronize();
  try {
    callable();
  } catch (...) {
    throw CallerThrew{std::current_exception()};
  }
  cuda::synchronize();
}

class CallersWork final : public measuring::Launchable {
 public:
  CallersWork(measuring::LaunchFacts known, const Callable& work, const Callable& restore)
      : Launchable(std::move(known)), work_(work), restore_(restore) {}

  void prepare() const override { call_back(restore_); }
  void launch(measuring::Extent /*extent*/, std::uint64_t /*cycles_address*/) const override { call_back(work_); }

 private:
  const Callable& work_;
  const Callable& restore_;
};

Metrics count_work(measuring::CounterSource& source, const CallersWork& work) {
  const auto readings = measuring::read_counters(source, {&work}, [](std::string_view, std::size_t, std::size_t) {});
  Metrics metrics = measuring::counted_metrics(source, work, readings.front());

  // A launch that failed counts nothing, and would pass any test of an upper bound.
  const auto is_nothing = [&](const char* name) {
    const Metric* count = metrics.find(name);
    return count == nullptr || count->value <= 3 * count->uncertainty;
  };
  if (is_nothing("l2_read_sectors") && std::ranges::all_of(access_counts, is_nothing)) {
    for (const auto& entry : std::exchange(metrics.values, {})) metrics.absent[entry.first] = "";
    for (auto& entry : metrics.absent) entry.second = idle_work;
  }
  return metrics;
}

Metrics count_undisturbed(const cuda::Gpu& gpu, const CallersWork& work, library::BufferCounter& buffers) {
  const std::string support = run::LocalToolchain(cuda::DiskCache::standard()).support_module(gpu.target.arch);
  CUcontext context = nullptr;
  CACHEPROBE_CUDA(cuCtxGetCurrent, &context);
  cuda::Profiler profiler(context, gpu.index);
  profiler.expect_groups(
      measuring::usual_groups([&](const std::string& name) { return profiler.missing(name).empty(); }));
  measuring::GpuExecutor executor(gpu, support, &profiler);
  executor.watch_for_sharing();
  Metrics metrics = count_work(executor, work);
  buffers.count(executor, work, metrics);
  // With no values there is nothing to distrust, and why_unmeasurable() must not remember a passing cause.
  if (!metrics.values.empty() && executor.was_shared())
    throw Unavailable("another process is using the GPU, so L2 would not be the work's alone");
  return metrics;
}

CacheState state_on(const cuda::Gpu& gpu, Cache cache) {
  constexpr std::array states{CacheState::cold, CacheState::full, CacheState::dirty, CacheState::warm};
  const CacheState state = states.at(static_cast<std::size_t>(cache));
  return state == CacheState::cold && !gpu.target.can_empty_l2() ? CacheState::full : state;
}

Measurement no_figures(const std::string& reason) { return {reason, {}, {}, "nothing, as " + reason}; }

Measurement measurement_of(const Metrics& metrics, const cuda::Gpu& gpu, CacheState state) {
  Measurement measured;
  measured.absent = metrics.absent;
  measured.text =
      formatted("on {}, from a {} L2:\n{}", gpu.target.name, name_of(state), results::metrics_text(metrics));
  for (const auto& [name, metric] : metrics.values) measured.values[name] = metric.value;
  for (const auto& [name, reason] : metrics.absent) measured.text += formatted("  no {}: {}\n", name, reason);
  return measured;
}

// Throws Unavailable, but not before it has called the work.
Measurement counted_work(const cuda::Gpu& gpu, const Callable& work, CacheState state, const Callable& restore,
                         const std::vector<std::string>& counters) {
  // The first call loads the kernels, and shows a fault before the profiler can be blamed for it.
  call_back(restore);
  library::BufferCounter buffers(gpu);
  buffers.find_in([&] { call_back(work); });

  // The work is unknown, so it may keep lines, read pinned memory and make any access wherever the chip can.
  const measuring::LaunchFacts facts{.cache = state,
                                     .further_counters = counters,
                                     .keeps_lines = gpu.target.arch >= 80,
                                     .uses_system_l2 = has_system_l2(gpu.target.arch),
                                     .others = OtherAccesses::all()};
  Measurement measured = measurement_of(count_undisturbed(gpu, CallersWork(facts, work, restore), buffers), gpu, state);
  buffers.add_to(measured);
  return measured;
}

// The work has been called before, so its kernels are loaded and do not fault.
Measurement predicted_work(const cuda::Gpu& gpu, const Callable& work, CacheState state, const Callable& restore) try {
  const library::WorkTraces traces = library::trace_work(
      gpu.target, [&] { call_back(work); }, [&] { call_back(restore); });
  if (traces.launches.empty()) {
    Metrics none;
    for (const char* name :
         {"l1_sectors", "l1_hit_rate", "l2_read_sectors", "l2_hit_rate", "dram_read_bytes", "dram_write_bytes"})
      none.absent[name] = idle_work;
    Measurement idle = measurement_of(none, gpu, state);
    idle.why_no_buffers = idle_work;
    return idle;
  }
  const auto launches = transformed(traces.launches, [](const library::LaunchTrace& each) {
    return experiment::ReplayInput{.trace = each.trace, .point = each.point, .code = each.point.source->unchanged};
  });
  const library::Buffers buffers(traces.pointers);
  const experiment::WorkPrediction prediction = predict_work(launches, buffers.ranges(), gpu.target, state);
  Measurement predicted = measurement_of(prediction.whole, gpu, state);
  predicted.is_predicted = true;
  predicted.text = "predicted by the model from a trace " + predicted.text;
  for (const std::string& caveat : prediction.caveats) predicted.text += formatted("  note: {}\n", caveat);
  buffers.add_to(predicted, prediction.by_buffer);
  return predicted;
} catch (const std::runtime_error& error) {
  return no_figures(formatted("there is no prediction: {}", error.what()));
}

Measurement on_callers_gpu(const Callable& work, const std::function<Measurement(const cuda::Gpu&)>& take) try {
  if (!work) throw std::runtime_error("there is no work to measure");
  return take(callers_gpu());
} catch (const Unavailable& error) {
  return no_figures(error.what());
} catch (const CallerThrew& caller) {
  std::rethrow_exception(caller.thrown);
}

}  // namespace

double Measurement::at(const std::string& metric) const {
  if (const auto value = values.find(metric); value != values.end()) return value->second;
  const std::string otherwise = unavailable.empty() ? "there is no such metric" : unavailable;
  throw std::runtime_error(
      formatted("{} is absent: {}", metric, absent.contains(metric) ? absent.at(metric) : otherwise));
}

Measurement Measurement::buffer(std::uint64_t address) const {
  // The prediction is of the whole work, and must not pass for a buffer's.
  if (!unavailable.empty()) return {.unavailable = unavailable, .values = {}, .absent = {}, .text = text};
  Measurement own;
  if (!why_no_buffers.empty()) {
    own.text = "a measurement without buffers";
    for (const char* name : measuring::buffer_metrics) own.absent[name] = why_no_buffers;
  } else {
    const auto holds_it = [&](const MeasuredBuffer& each) { return address - each.address < each.bytes; };
    const auto found = std::ranges::find_if(buffers, holds_it);
    if (found == buffers.end()) {
      throw std::runtime_error(
          formatted("{:#x} is in no buffer that was measured; a buffer starts at a pointer that one of the work's "
                    "kernels has among its arguments",
                    address));
    }
    own = {.unavailable = {},
           .values = found->values,
           .absent = found->absent,
           .text = found->text,
           .bounds = found->bounds,
           .is_predicted = is_predicted};
  }
  for (const char* name : {"l1_sectors", "l1_hit_rate", "dram_read_bytes", "dram_write_bytes"})
    own.absent[name] = "a buffer has only l2_read_sectors, l2_hit_rate and l2_miss_bytes";
  return own;
}

Measurement Measurement::or_predicted() const { return prediction ? *prediction : *this; }

Measurement measure(const Callable& work, Cache cache, const Callable& restore,
                    const std::vector<std::string>& counters) {
  return on_callers_gpu(work, [&](const cuda::Gpu& gpu) {
    try {
      return counted_work(gpu, work, state_on(gpu, cache), restore, counters);
    } catch (const Unavailable& error) {
      Measurement refused = no_figures(error.what());
      Measurement predicted = predicted_work(gpu, work, state_on(gpu, cache), restore);
      if (predicted.unavailable.empty()) {
        refused.text += "\nor_predicted() gives this instead, " + predicted.text;
      } else {
        predicted = no_figures(formatted("{}; and {}", refused.unavailable, predicted.unavailable));
        refused.text = predicted.text;
      }
      refused.prediction = std::make_shared<const Measurement>(std::move(predicted));
      return refused;
    }
  });
}

Measurement predict(const Callable& work, Cache cache, const Callable& restore) {
  return on_callers_gpu(work, [&](const cuda::Gpu& gpu) {
    call_back(restore);
    call_back(work);
    return predicted_work(gpu, work, state_on(gpu, cache), restore);
  });
}

std::string why_unmeasurable() {
  const Callable nothing = [] {};
  const auto count = [&](const cuda::Gpu& gpu) {
    return counted_work(gpu, nothing, state_on(gpu, Cache::cold), {}, {});
  };
  static const std::string reason = on_callers_gpu(nothing, count).unavailable;
  return reason;
}

}  // namespace cacheprobe
