#pragma once

#include "measuring/executor.h"
#include "run/pipeline/watchdog.h"

namespace cacheprobe::run {

// It is no std::runtime_error, so it passes the places that make a failure one job's own and go on.
struct GpuLost : std::exception {
  GpuLost(const experiment::Point* at, std::string why) : point(at), cause(std::move(why)) {}
  [[nodiscard]] const char* what() const noexcept override { return cause.c_str(); }

  const experiment::Point* point;
  std::string cause;
};

// Tells a Watch of each launch, and throws GpuLost after a fault.
class WatchedExecutor final : public measuring::Executor {
 public:
  WatchedExecutor(measuring::Executor& executor, Watchdog& watchdog) : executor_(executor), watchdog_(watchdog) {}

  measuring::ChecksumRun checksum(const measuring::Job& job) override {
    return watched(job.point, [&] { return executor_.checksum(job); });
  }
  measuring::TimeSample time(const measuring::Trial& trial) override {
    return watched(trial.job->point, [&] { return executor_.time(trial); });
  }
  measuring::ProbeRun run_probe(const measuring::Job& probe, bool primed) override {
    return watched(probe.point, [&] { return executor_.run_probe(probe, primed); });
  }
  std::uint64_t resident_blocks(const measuring::Job& job) override { return executor_.resident_blocks(job); }
  std::string missing_counter(const std::string& counter) override { return executor_.missing_counter(counter); }
  bool is_shared() override {
    return watched(nullptr, [&] { return executor_.is_shared(); });
  }

  // The profiler's own pauses must not count as a launch's time, so these launches are not timed. The point's first
  // launch was.
  std::vector<measuring::CounterRows> count(const std::vector<measuring::CountRequest>& requests,
                                            const Launched& launched) override {
    point_ = requests.front().trials.front().job->point;
    return watched(nullptr, [&] {
      return executor_.count(requests, [&](const measuring::Trial& trial) {
        point_ = trial.job->point;
        launched(trial);
      });
    });
  }

 private:
  template <class Call>
  std::invoke_result_t<Call> watched(const experiment::Point* point, const Call& call) {
    if (point != nullptr) point_ = point;
    watchdog_.launching(point);
    try {
      auto result = call();
      watchdog_.launching(nullptr);
      return result;
    } catch (const std::runtime_error& error) {
      watchdog_.launching(nullptr);
      if (executor_.is_lost()) throw GpuLost(point_, error.what());
      throw;
    }
  }

  measuring::Executor& executor_;
  Watchdog& watchdog_;
  const experiment::Point* point_ = nullptr;  // The last to be launched.
};

}  // namespace cacheprobe::run
