#pragma once

#include <future>

#include "helpers.h"
#include "run/pipeline/run.h"

namespace cacheprobe::test {

// For suites whose names start with Gpu. They skip, with the reason, where the machine lacks what they need.
// With CACHEPROBE_REQUIRE_GPU set they fail instead.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override { need(Counters::none); }
  static void need(Counters counters);

  [[nodiscard]] static RunResult run_of(const std::vector<Config>& configs, Counters counters);
  [[nodiscard]] static std::vector<PointResult> run_points(const std::string& config, Counters counters) {
    return run_of({config_of(config)}, counters).experiments.at(0).points;
  }
  [[nodiscard]] static const Target& gpu();
};

class CounterTest : public GpuTest {
 protected:
  void SetUp() override { need(Counters::cupti); }

  // Each point must pass: its audit, counters and checksum agree and its expectations hold.
  static std::vector<PointResult> passing(const std::string& text);
};

// A run of the program that streams from DRAM for some seconds. It must succeed.
class OtherProcess {
 public:
  OtherProcess();
  ~OtherProcess();
  OtherProcess(const OtherProcess&) = delete;
  OtherProcess& operator=(const OtherProcess&) = delete;

  [[nodiscard]] bool is_running() const;

 private:
  std::future<ProcessResult> result_;
};

// Another process that is busy in the middle of a measurement alone. The measurement calls step() again and again.
class PassingProcess {
 public:
  PassingProcess(int first_step, int last_step) : first_step_(first_step), last_step_(last_step) {}

  // The first of the two steps waits until it has the GPU, and the last until it has ended. They need a context.
  void step();
  [[nodiscard]] bool has_passed() const { return steps_ >= last_step_; }

 private:
  int first_step_;
  int last_step_;
  int steps_ = 0;
  std::optional<OtherProcess> other_;
};

double value(const PointResult& point, const std::string& metric);

// The point's parameters and reasons, for a failure message.
std::string describe(const PointResult& point);

}  // namespace cacheprobe::test
