#include "app/library/work_traces.h"

#include <algorithm>

#include "app/library/running_kernel.h"
#include "core/support/clock.h"
#include "core/support/text.h"
#include "cuda/allocations.h"
#include "cuda/cubin.h"
#include "experiment/trace/record.h"
#include "measuring/memory_digest.h"

namespace cacheprobe::library {
namespace {

constexpr std::size_t most_traced_launches = 32;
constexpr double longest_copy_s = 60;

// The allocations that the work is given or touches.
class WorkMemory {
 public:
  // False if the address is in no allocation.
  bool add(std::uint64_t address) {
    if (const auto next = by_end_.upper_bound(address); next != by_end_.end() && next->second <= address) return true;
    const std::optional<CapturedMemory> found = cuda::allocation_at(address);
    if (found && found->is_pinned) throw Unavailable("it can reach the host's memory");
    if (found) by_end_[found->address + found->bytes] = found->address;
    return found.has_value();
  }

  void check_is_allocated() const {
    for (const auto& [end, begin] : by_end_) {
      const std::optional<CapturedMemory> now = cuda::allocation_at(begin);
      if (!now || now->address != begin || now->bytes != end - begin)
        throw Unavailable("`restore` frees memory that the work was given");
    }
  }

  [[nodiscard]] std::vector<measuring::Digest> digests(const measuring::MemoryDigester& digester) const {
    std::vector<measuring::Digest> all;
    all.reserve(by_end_.size());
    for (const auto& [end, begin] : by_end_) {
      const std::uint64_t word = begin / 8 * 8;  // A module's variable need not start at one.
      all.push_back(digester.of({word, static_cast<std::size_t>(end - word)}));
    }
    return all;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> by_end_;  // Where each begins.
};

// A reason is of one kernel, and the work may have many.
void about_kernel(const cuda::SeenLaunch& launch, const std::function<void()>& action) try {
  action();
} catch (const std::runtime_error& error) {
  throw Unavailable(formatted("{}: {}", cuda::demangled(launch.capture.kernel), error.what()));
}

experiment::KernelPoint point_of_launch(const Capture& capture, const RunningKernel& kernel) {
  const auto captured = std::make_shared<const experiment::CapturedLaunch>(experiment::CapturedLaunch{capture, {}});
  return {.source = kernel.source,
          .arguments = captured_arguments(*captured, kernel.source->parameters),
          .capture = captured,
          .grid = experiment::captured_grid(capture),
          .carveout = capture.carveout,
          .policies = experiment::Policies(kernel.source->accesses.size())};
}

// The instrumented copy of one kernel, in a module of its own.
class KernelCopy {
 public:
  KernelCopy(const RunningKernel& kernel, const cuda::DeviceMemory& memory)
      : recorder_(*kernel.source, memory), module_(*recorder_.copy()->cubin), constants_(kernel.constants) {}

  [[nodiscard]] experiment::Trace record(const cuda::SeenLaunch& launch, const experiment::KernelPoint& point) const {
    for (const CapturedMemory& constant : cuda::variables_of_module(launch.function, constants_)) {
      if (const auto own = experiment::variable_in(module_, constant))
        cuda::upload(own->address, cuda::download({constant.address, own->bytes}));
    }
    CUfunction function = module_.function(recorder_.copy()->entry, point.carveout);
    experiment::allow_shape(function, point.grid);
    return recorder_.record(point, [&] {
      cuda::launch_kernel(function, point.grid, launch.capture.parameters);
      cuda::synchronize();
    });
  }

 private:
  experiment::TraceRecorder recorder_;
  cuda::Module module_;
  std::vector<std::string> constants_;
};

class WorkTracer {
 public:
  // All that can be refused without running a copy is refused here.
  WorkTracer(std::vector<cuda::SeenLaunch> launches, cuda::PassedPointers& pointers) : launches_(std::move(launches)) {
    const cuda::DeviceMemory log = experiment::memory_for_traces();
    for (const cuda::SeenLaunch& launch : launches_) {
      about_kernel(launch, [&] {
        const std::vector<std::string>& parameters = launch.capture.parameters;
        for (std::size_t i = 0; i < parameters.size(); ++i) cuda::add_passed_pointers(i, parameters[i], pointers);
        for (const std::uint64_t word : parameter_words(launch.capture)) memory_.add(word);
        const RunningKernel kernel = running_kernel(launch);
        const std::string reason = why_untraceable(points_.emplace_back(point_of_launch(launch.capture, kernel)));
        if (!reason.empty()) throw Unavailable(reason);
        copies_.try_emplace(launch.function, kernel, log);
      });
    }
  }

  [[nodiscard]] const WorkMemory& memory() const { return memory_; }

  [[nodiscard]] std::vector<LaunchTrace> run_copies() {
    memory_.check_is_allocated();
    std::vector<LaunchTrace> traces;
    std::uint64_t words = 0;
    for (std::size_t i = 0; i < launches_.size(); ++i) {
      about_kernel(launches_[i], [&] {
        experiment::Trace trace = copies_.at(launches_[i].function).record(launches_[i], points_[i]);
        if (trace.log.empty()) return;
        words += trace.log.size();
        traces.push_back({.point = points_[i], .trace = experiment::IndexedTrace(std::move(trace))});
        for_each_line(traces.back().trace, [&](std::size_t /*site*/, std::uint64_t first, std::uint64_t /*last*/) {
          if (!memory_.add(first) && !memory_.add(first + sector_bytes - 1))
            throw Unavailable(formatted("it touches {:#x}, which is in no allocation of CUDA's", first));
        });
      });
      if (traces.size() > 1 && words > experiment::trace_capacity)
        throw Unavailable("the work's launches fill the trace; measure them one by one");
    }
    return traces;
  }

 private:
  std::vector<cuda::SeenLaunch> launches_;
  std::vector<experiment::KernelPoint> points_;
  std::map<CUfunction, KernelCopy> copies_;
  WorkMemory memory_;
};

// The copies have just run. An allocation is excused if the work itself does not always leave it the same.
void hold_copies_to_the_work(const Target& target, const WorkMemory& memory, const std::function<void()>& call) {
  constexpr int most_calls_to_vary = 8;  // The order of atomics can be the same twice by chance.
  const measuring::MemoryDigester digester(target);
  std::vector<measuring::Digest> of_copies = memory.digests(digester);
  const auto after_a_call = [&] {
    call();
    memory.check_is_allocated();
    return memory.digests(digester);
  };
  const std::vector<measuring::Digest> of_work = after_a_call();
  for (int calls = 0; of_copies != of_work; ++calls) {
    if (calls == most_calls_to_vary) throw Unavailable("the instrumented copies do not write what the work writes");
    const std::vector<measuring::Digest> again = after_a_call();
    for (std::size_t i = 0; i < again.size(); ++i) {
      if (again[i] != of_work[i]) of_copies[i] = of_work[i];
    }
  }
}

}  // namespace

WorkTraces trace_work(const Target& target, const std::function<void()>& work, const std::function<void()>& restore) {
  double work_s = 0;
  const auto timed_work = [&] {
    const auto start = std::chrono::steady_clock::now();
    work();
    work_s = seconds_since(start);
  };
  restore();
  std::vector<cuda::SeenLaunch> launches = cuda::launches_of(timed_work, most_traced_launches);
  if (launches.empty()) return {};
  if (const double copy_s = experiment::longest_recording_s(work_s, target); copy_s > longest_copy_s)
    throw Unavailable(formatted("the work takes {:.2g} s, and its instrumented copy may take {:.0f}", work_s, copy_s));

  WorkTraces traces;
  WorkTracer tracer(std::move(launches), traces.pointers);
  const auto call = [&] {
    restore();
    work();
  };
  try {
    restore();
    traces.launches = tracer.run_copies();
    hold_copies_to_the_work(target, tracer.memory(), call);
  } catch (const std::runtime_error&) {
    call();
    throw;
  }
  return traces;
}

}  // namespace cacheprobe::library
