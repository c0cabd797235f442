#include "measuring/measure.h"

#include <thread>

#include "core/result/readings.h"
#include "core/support/files.h"
#include "helpers.h"
#include "measuring/activity.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// A launch costs 3 us. Each pass costs `pass_us` and asks for 512 sectors, which miss L1 on the first pass alone.
class FakeExecutor : public Executor {
 public:
  double pass_us = 2;
  std::uint64_t largest_size = 1U << 20U;
  std::uint64_t resident = 32;
  int batches = 0;
  int interruptions = 0;
  int timed = 0;
  double jitter_us = 0;  // Of every other launch.

  ChecksumRun checksum(const Job& job) override {
    if (job.point->streams[0].addresses.size > largest_size) throw std::runtime_error("too large");
    return {7, {}};
  }
  TimeSample time(const Trial& trial) override {
    return {3 + pass_us * passes(trial) + jitter_us * (timed++ % 2), 5120};
  }
  ProbeRun run_probe(const Job& /*probe*/, bool /*primed*/) override { return {{}, {}, 1, interruptions-- > 0}; }
  std::uint64_t resident_blocks(const Job& /*job*/) override { return resident; }
  std::string missing_counter(const std::string& counter) override {
    return counter.starts_with("l") ? "" : "not on this chip";
  }

  std::vector<CounterRows> count(const std::vector<CountRequest>& requests, const Launched& /*launched*/) override {
    ++batches;
    std::vector<CounterRows> counts;
    counts.reserve(requests.size());
    for (const CountRequest& request : requests) counts.push_back(counts_of(request.trials, request.counters));
    return counts;
  }

 private:
  static CounterRows counts_of(const std::vector<Trial>& trials, const std::vector<std::string>& names) {
    CounterRows rows;
    for (const Trial& trial : trials) {
      const double first = std::min(1.0, passes(trial));
      std::map<std::string, double> counts{{counters::l1_sectors, 512 * passes(trial)},
                                           {counters::l1_hits, 512 * (passes(trial) - first)},
                                           {counters::l2_sectors, 512 * first},
                                           {counters::l2_far_hits, 32}};
      rows.emplace_back();
      for (const std::string& name : names) rows.back().push_back(counts[name]);
    }
    return rows;
  }

  static double passes(const Trial& trial) {
    const std::vector<Phase> phases = trial.job->point->phases();
    std::uint64_t passes = phases.front().launch.warmup;
    for (std::size_t i = 0; i < std::min(phases.size(), trial.extent.phases); ++i) passes += phases[i].launch.passes;
    return trial.extent.idle ? 0 : static_cast<double>(passes);
  }
};

std::vector<JobResult> measured(FakeExecutor& executor, const std::string& text, bool with_counters = true) {
  const Plan plan = plan_of(text);
  const Kernel kernel = generate_kernel(plan.points.at(0).point);
  std::vector<Job> jobs;
  for (const PlannedPoint& planned : plan.points) jobs.push_back({&planned.point, &kernel, nullptr, plan.counters});
  std::vector<JobResult> results;
  results.reserve(jobs.size());
  for (const Job& job : jobs) results.push_back(first_launch(executor, job));
  count_and_time(executor, with_counters ? &executor : nullptr, jobs, results,
                 [](std::string_view, std::size_t, std::size_t) {});
  return results;
}

TEST(Measure, LeavesTheLaunchAndTheWarmUpOutOfEveryMetric) {
  FakeExecutor executor;
  const auto results = measured(executor, "launch = { passes = 16, warmup = [0, 2] }\nstream = [{ size = 16000 }]");
  for (const JobResult& result : results) {
    EXPECT_EQ(result.metrics.values.at("time_us").value, 32);
    EXPECT_EQ(result.metrics.values.at("bandwidth_gbs").value, 8);
    EXPECT_EQ(result.metrics.values.at("l1_sectors").value, 8192);
  }
  EXPECT_EQ(results[0].metrics.values.at("l1_hit_rate").value, 0.9375);
  EXPECT_EQ(results[0].metrics.values.at("l2_hit_rate").value, 0);
  EXPECT_EQ(results[1].metrics.values.at("l1_hit_rate").value, 1);
}

TEST(Measure, GivesEachPhaseAsTheDifferenceFromTheOneBefore) {
  FakeExecutor executor;
  const Metrics metrics =
      measured(executor, "stream = [{ size = 16000, passes = 2 }, { buffer = 'a', phase = 5, passes = 6 }]")
          .at(0)
          .metrics;
  EXPECT_EQ(metrics.values.at("phase1.l1_hit_rate").value, 0.5);
  EXPECT_EQ(metrics.values.at("phase5.l1_hit_rate").value, 1);
  EXPECT_EQ(metrics.values.at("l1_hit_rate").value, 0.875);
  EXPECT_EQ(metrics.values.at("phase5.l1_sectors").value, 6 * 512);
  EXPECT_EQ(metrics.values.at("phase5.time_us").value, 12);
  EXPECT_EQ(metrics.values.at("time_us").value, 16);
  EXPECT_EQ(metrics.absent.at("phase5.l2_hit_rate"), "no load reached L2");
}

TEST(Measure, TrustsNoProbeThatWasInterrupted) {
  FakeExecutor executor;
  executor.interruptions = 2;
  EXPECT_FALSE(undisturbed_probe(executor, {}, false).interrupted);
  executor.interruptions = 100;
  EXPECT_THROW(static_cast<void>(undisturbed_probe(executor, {}, false)), Unavailable);
}

TEST(Measure, GivesNoTimeForAKernelShorterThanTheTimerResolves) {
  FakeExecutor executor;
  executor.pass_us = 0.1;
  const Metrics metrics = measured(executor, "stream = [{ size = 16384, pattern = 'chase' }]", false).at(0).metrics;
  EXPECT_EQ(metrics.find("bandwidth_gbs"), nullptr);
  EXPECT_THAT(metrics.absent.at("time_us"), HasSubstr("too short"));
  EXPECT_EQ(metrics.values.at("latency_cycles").value, 40);
  EXPECT_EQ(executor.batches, 0);
}

TEST(Measure, TimesMoreLaunchesWhereTheyDisagree) {
  for (const auto& [jitter_us, launches] : {std::pair(0.25, 5), std::pair(0.75, 11)}) {
    FakeExecutor executor;
    executor.jitter_us = jitter_us;
    static_cast<void>(measured(executor, "stream = [{ size = 16384 }]", false));
    EXPECT_EQ(executor.timed, 2 * launches) << "of the kernel, and of its baseline";
  }
}

TEST(Measure, AsksForEveryGroupOfManyPointsAtOnce) {
  FakeExecutor executor;
  EXPECT_EQ(measured(executor, "stream = [{ size = { from = 4, to = 800, step = 4 } }]").size(), 200U);
  EXPECT_EQ(executor.batches, 1);
}

// A launch takes at least a millisecond, and only a whole one keeps the memory controller busy.
class BusyExecutor final : public FakeExecutor {
 public:
  TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "avg_activity";
  std::string busy_khz;

  TimeSample time(const Trial& trial) override {
    replace_file(file, trial.extent.phases > 0 ? busy_khz : "0");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return {};
  }
};

TEST(ActivityMonitor, GivesAnEstimateOnlyOfTrafficThatStandsOut) {
  BusyExecutor executor;
  const ActivityMonitor monitor(executor.file, {});
  executor.busy_khz = "500000\n";
  const Metric bytes = monitor.estimate(executor, {}).values.at("dram_bytes_estimate");
  EXPECT_EQ(bytes.source, Source::estimate);
  EXPECT_GE(bytes.value, 500e6 * 16 * 1e-3);
  executor.busy_khz = "0\n";
  EXPECT_THAT(monitor.estimate(executor, {}).absent.at("dram_bytes_estimate"), HasSubstr("too little"));
}

TEST(Measure, RefusesAFillThatTheDriverWouldRunInWaves) {
  FakeExecutor executor;
  executor.resident = 2;
  EXPECT_THAT(measured(executor, "stream = [{ size = 64 }]").at(0).error,
              testing::HasSubstr(R"(launch.blocks = "2*SM")"));
  EXPECT_EQ(measured(executor, "launch.blocks = '8*SM'\nstream = [{ size = 64 }]").at(0).error, "");
}

TEST(Measure, LetsOnePointFailAlone) {
  FakeExecutor executor;
  const auto results =
      measured(executor, "stream = [{ size = ['2MiB', 64] }]\nmeasure.counters = ['lts__x.sum', 'gpu__y.sum']");
  EXPECT_EQ(results[0].error, "too large");
  EXPECT_EQ(results[1].error, "");
  EXPECT_NE(results[1].metrics.find("lts__x.sum"), nullptr);
  EXPECT_EQ(results[1].metrics.absent.at("gpu__y.sum"), "not on this chip");
}

}  // namespace
}  // namespace cacheprobe::test
