#pragma once

#include "measure/bench.h"
#include "pipeline/watch.h"

namespace cacheprobe {

// It is no std::runtime_error, so it passes the places that make a failure one job's own and go on.
struct GpuLost : std::exception {
  GpuLost(const Point* at, std::string why) : point(at), cause(std::move(why)) {}
  [[nodiscard]] const char* what() const noexcept override { return cause.c_str(); }

  const Point* point;
  std::string cause;
};

// Tells a Watch of each launch, and throws GpuLost after a fault.
class WatchedBench final : public Bench {
 public:
  WatchedBench(Bench& bench, Watch& watch) : bench_(bench), watch_(watch) {}

  ChecksumRun checksum(const Job& job) override {
    return watched(job.point, [&] { return bench_.checksum(job); });
  }
  TimeSample time(const Trial& trial) override {
    return watched(trial.job->point, [&] { return bench_.time(trial); });
  }
  TwinRun run_twin(const Job& twin, bool primed) override {
    return watched(twin.point, [&] { return bench_.run_twin(twin, primed); });
  }
  std::uint64_t resident_blocks(const Job& job) override { return bench_.resident_blocks(job); }
  std::string missing_counter(const std::string& counter) override { return bench_.missing_counter(counter); }
  bool is_shared() override {
    return watched(nullptr, [&] { return bench_.is_shared(); });
  }

  // The profiler's own pauses must not count as a launch's time, so these launches are not timed. The point's first
  // launch was.
  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& launched) override {
    point_ = requests.front().trials.front().job->point;
    return watched(nullptr, [&] {
      return bench_.count(requests, [&](const Trial& trial) {
        point_ = trial.job->point;
        launched(trial);
      });
    });
  }

 private:
  template <class Call>
  std::invoke_result_t<Call> watched(const Point* point, const Call& call) {
    if (point != nullptr) point_ = point;
    watch_.launching(point);
    try {
      auto result = call();
      watch_.launching(nullptr);
      return result;
    } catch (const std::runtime_error& error) {
      watch_.launching(nullptr);
      if (bench_.is_lost()) throw GpuLost(point_, error.what());
      throw;
    }
  }

  Bench& bench_;
  Watch& watch_;
  const Point* point_ = nullptr;  // The last to be launched.
};

}  // namespace cacheprobe
