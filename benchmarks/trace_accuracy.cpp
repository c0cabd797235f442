// Runs configs of users' kernels with the counters, has the model replay their traces, and reports how far apart the
// hit rates of each load are. With no arguments it takes examples/kernels. Run from the repository's root, on a GPU
// whose performance counters you may read.
#include <sys/resource.h>

#include <cmath>
#include <cstdlib>
#include <future>
#include <iostream>
#include <mutex>

#include "core/support/clock.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "experiment/trace/replay.h"
#include "run/pipeline/run.h"
#include "run/pipeline/session.h"

namespace cacheprobe {
namespace {

// In points of a hit rate.
struct RateErrors {
  double sum = 0;
  double worst = 0;
  std::size_t count = 0;

  // Returns both rates as text.
  std::string add(const char* rate, const Metrics& counted, const Metrics& predicted) {
    const Metric* truth = counted.find(rate);
    const Metric* estimate = predicted.find(rate);
    const auto text = [](const Metric* metric) { return metric ? formatted("{:5.1f}", 100 * metric->value) : "    -"; };
    if (truth != nullptr && estimate != nullptr) {
      const double error = 100 * std::abs(truth->value - estimate->value);
      sum += error;
      worst = std::max(worst, error);
      ++count;
    }
    return text(truth) + " " + text(estimate);
  }

  [[nodiscard]] std::string text() const {
    return count == 0 ? "none"
                      : formatted("{:.2f} (worst {:.1f}, of {})", sum / static_cast<double>(count), worst, count);
  }
};

// Any number of threads may add to it.
class Comparison {
 public:
  void add(const std::string& name, const PointResult& counted, const experiment::TracePrediction& predicted,
           double run_s, double replay_s) {
    const std::scoped_lock lock(mutex_);
    const Metric* sectors = predicted.whole.find("l1_sectors");
    std::cout << formatted(
        "\n{}: {:.1f} million loaded sectors{}; {:.1f} s with counters and trace, {:.1f} s to replay\n", name,
        sectors->value / 1e6, predicted.sampling.empty() ? "" : ", sampled", run_s, replay_s);
    for (std::size_t i = 0; i < counted.by_access.size(); ++i)
      add_access(counted.by_access[i], predicted.by_access.at(i));
    std::cout << formatted("  {:<44} L1 {}  L2 {}\n", "whole kernel",
                           whole_l1_.add("l1_hit_rate", counted.metrics, predicted.whole),
                           whole_l2_.add("l2_hit_rate", counted.metrics, predicted.whole));
    rusage usage{};
    if (getrusage(RUSAGE_SELF, &usage) != 0) throw std::runtime_error("getrusage failed");
    longest_s_ = std::max(longest_s_, run_s + replay_s);
    std::cout << formatted(
                     "So far, {} kernels. Mean error by load: L1 {}, L2 {}. By kernel: L1 {}, L2 {}. {} of {} accesses "
                     "have the counters' sectors. Slowest kernel {:.1f} s; all {:.1f} s; peak memory of all {} MB.\n",
                     ++kernels_, l1_.text(), l2_.text(), whole_l1_.text(), whole_l2_.text(), exact_, accesses_,
                     longest_s_, seconds_since(start_), usage.ru_maxrss / 1000)
              << std::flush;
  }

  void add_failure(const std::string& name, const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    std::cout << formatted("\n{}: NO FIGURES: {}\n", name, reason) << std::flush;
  }

 private:
  void add_access(const AccessResult& access, const Metrics& predicted) {
    const Metric* counted = access.metrics.find("l1_sectors");
    const Metric* traced = predicted.find("l1_sectors");
    if (counted == nullptr || traced == nullptr) return;
    ++accesses_;
    exact_ += counted->value == traced->value ? 1 : 0;
    std::cout << formatted("  {:<44} L1 {}  L2 {}  {:.0f} sectors{}\n", access.label(),
                           l1_.add("l1_hit_rate", access.metrics, predicted),
                           l2_.add("l2_hit_rate", access.metrics, predicted), counted->value,
                           counted->value == traced->value ? "" : formatted(", but {:.0f} TRACED", traced->value));
  }

  std::mutex mutex_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  RateErrors l1_;
  RateErrors l2_;
  RateErrors whole_l1_;
  RateErrors whole_l2_;
  std::size_t kernels_ = 0;
  std::size_t accesses_ = 0;
  std::size_t exact_ = 0;
  double longest_s_ = 0;
};

void replay_and_compare(const experiment::Plan& plan, const PointResult& counted, experiment::Trace trace, double run_s,
                        Comparison& comparison) try {
  if (counted.status == Status::error) throw std::runtime_error(joined(counted.reasons, "; "));
  const auto start = std::chrono::steady_clock::now();
  const experiment::Point& point = plan.points.front().point;
  const experiment::TracePrediction predicted =
      experiment::replay_trace(experiment::IndexedTrace(std::move(trace)), *point.own, point.own->source->unchanged,
                               *point.target, point.launch.cache);
  comparison.add(plan.name, counted, predicted, run_s, seconds_since(start));
} catch (const std::runtime_error& error) {
  comparison.add_failure(plan.name, error.what());
}

void compare_traces(const std::vector<std::filesystem::path>& files) {
  Comparison comparison;
  const cuda::Gpu gpu = cuda::query_gpu(0);
  std::cout << gpu.target.name << ". Each rate is the counters' and then the model's, in percent.\n" << std::flush;
  run::RunOptions options;
  options.backend = run::Backend::gpu;
  options.counters = run::Counters::cupti;
  const run::LocalToolchain toolchain(options.cache);
  const auto session = std::make_shared<run::GpuSession>(gpu, true, toolchain);
  std::vector<experiment::Plan> plans(files.size());
  parallel_for(files.size(), [&](std::size_t i) {
    plans[i] = experiment::make_plan(experiment::load_config(files[i]), gpu.target);
    if (plans[i].points.size() > 1 || !plans[i].points.front().point.own)
      throw InputError({files[i].string()}, "this is not one point of a [kernel]");
  });

  std::vector<std::future<void>> replays;
  for (const experiment::Plan& plan : plans) {
    experiment::Trace trace;
    options.keep_trace = [&](const experiment::Point&, const experiment::Trace& recorded) { trace = recorded; };
    const auto start = std::chrono::steady_clock::now();
    const PointResult counted = run::run_plans({plan}, options, session).experiments.at(0).points.at(0);
    replays.push_back(std::async(std::launch::async, replay_and_compare, std::cref(plan), counted, std::move(trace),
                                 seconds_since(start), std::ref(comparison)));
  }
  for (std::future<void>& replay : replays) replay.get();
}

std::vector<std::filesystem::path> example_configs() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator("examples/kernels")) {
    if (entry.path().extension() == ".toml") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace
}  // namespace cacheprobe

int main(int argc, char** argv) try {
  const std::vector<std::filesystem::path> named(argv + 1, argv + argc);
  cacheprobe::compare_traces(named.empty() ? cacheprobe::example_configs() : named);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "bench_trace_accuracy: " << error.what() << "\n";
  return EXIT_FAILURE;
}
