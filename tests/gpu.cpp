#include "gpu.h"

#include "core/support/clock.h"
#include "core/support/files.h"
#include "core/support/memo.h"
#include "core/support/text.h"
#include "cuda/handles.h"

namespace cacheprobe::test {

void GpuTest::need(Counters counters) {
  static std::map<Counters, std::string> reasons;
  const std::string& reason = remembered(reasons, counters, [&]() -> std::string {
    try {
      static_cast<void>(run_of({config_of("stream = [{ size = 4096 }]")}, counters));
      return "";
    } catch (const Unavailable& error) {
      return error.what();
    }
  });
  if (reason.empty()) return;
  if (environment_variable("CACHEPROBE_REQUIRE_GPU").empty()) GTEST_SKIP() << reason;
  FAIL() << reason;
}

RunResult GpuTest::run_of(const std::vector<Config>& configs, Counters counters) {
  RunOptions options;
  options.backend = Backend::gpu;
  options.counters = counters;
  options.cache = kernel_cache();
  return run_configs(configs, options);
}

const Target& GpuTest::gpu() {
  static const Target target = local_target();
  return target;
}

std::vector<PointResult> CounterTest::passing(const std::string& text) {
  std::vector<PointResult> points = run_points(text, Counters::cupti);
  for (const PointResult& point : points) EXPECT_EQ(point.status, Status::pass) << describe(point);
  return points;
}

OtherProcess::OtherProcess()
    : result_(std::async(std::launch::async, [] {
        const Scratch scratch;
        const std::string config = scratch.file(
            "busy.toml",
            "launch.passes = 400\nstream = [{ size = '2GiB', type = 'uint4', seed = [1, 2, 3, 4, 5, 6, 7, 8] }]");
        return run_process({program(), "run", config, "--counters", "none"});
      })) {}

OtherProcess::~OtherProcess() { EXPECT_EQ(result_.get().exit_code, 0); }

bool OtherProcess::is_running() const { return result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready; }

void PassingProcess::step() {
  if (++steps_ == last_step_) other_.reset();
  if (steps_ != first_step_) return;
  const DeviceMemory word(4);
  other_.emplace();
  for (int long_waits = 0; long_waits < 20;) {
    ASSERT_TRUE(other_->is_running()) << "it never kept this process waiting";
    const auto began = std::chrono::steady_clock::now();
    CACHEPROBE_CUDA(cuMemsetD8, device_pointer(word.address()), 0, 4);
    synchronize();
    long_waits = seconds_since(began) > 500e-6 ? long_waits + 1 : 0;
  }
}

double value(const PointResult& point, const std::string& metric) {
  if (const Metric* found = point.metrics.find(metric)) return found->value;
  throw std::runtime_error(formatted("{} is absent: {}", metric, point.metrics.absent.at(metric)));
}

std::string describe(const PointResult& point) {
  std::string text = joined(point.reasons, "; ") + "\n";
  for (const auto& [key, param] : point.params) text += formatted("{}={} ", key, value_text(key, param));
  return text;
}

}  // namespace cacheprobe::test
