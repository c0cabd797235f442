#include <limits>
#include <sstream>

#include "gpu.h"

namespace cacheprobe::test {
namespace {

using GpuLatency = GpuTest;

// A rate that was withdrawn has no value, and its range in the reason.
Metric range_of(const PointResult& point, const std::string& rate) {
  if (const Metric* metric = point.metrics.find(rate)) return *metric;
  std::istringstream words(point.metrics.absent.at(rate).substr(point.metrics.absent.at(rate).rfind("from ")));
  std::string word;
  double least = 0;
  double most = 0;
  words >> word >> least >> word >> most;
  return {std::numeric_limits<double>::quiet_NaN(), Source::latency, least / 100, most / 100};
}

class GpuLatencyAndCounters : public CounterTest {
 protected:
  // Calls check(rate, by counters, by latency) for both hit rates of each point.
  template <class Check>
  static void compare(const std::string& text, const Check& check) {
    const std::vector<PointResult> counted = passing(text);
    const std::vector<PointResult> timed = run_points(text, Counters::latency);
    for (std::size_t i = 0; i < counted.size(); ++i) {
      SCOPED_TRACE(describe(timed[i]));
      EXPECT_EQ(timed[i].status, Status::pass);
      for (const std::string rate : {"l1_hit_rate", "l2_hit_rate"})
        check(rate, value(counted[i], rate), range_of(timed[i], rate));
    }
  }
};

TEST_F(GpuLatencyAndCounters, AgreeOnChasesAndAlignedWalks) {
  compare(R"(
    launch = { blocks = 1, passes = 4 }
    stream = [{ size = ['32KiB', '4*L1'], policy = ['ca', 'cg', 'lu'], pattern = ['linear', 'chase'] }]
    case = [{ name = 'small' }, { name = 'large', a.size = ['0.7*L2', '2*L2'], a.policy = 'ca', a.pattern = 'linear' }])",
          [](const std::string& rate, double counted, const Metric& timed) {
            EXPECT_NEAR(timed.value, counted, rate == "l1_hit_rate" ? 0.01 : 0.02) << rate;
          });
}

TEST_F(GpuLatencyAndCounters, BoundsHoldTheCountersWhereTimingCannotDecide) {
  compare(R"(
    launch = { blocks = 1, passes = 4 }
    stream = [{ size = '64KiB', policy = ['ca', 'cg'] }]
    case = [{ name = 'edge', a.size = '1*L1', a.policy = 'ca' }, { name = 'misaligned', a.offset = 4 }, { name = 'narrow', a.type = 'u16' }])",
          [](const std::string& rate, double counted, const Metric& timed) {
            EXPECT_LE(timed.min.value(), counted) << rate;
            EXPECT_GE(timed.max.value(), counted) << rate;
          });
}

TEST_F(GpuLatency, GivesNoWrongRateBesideAnotherProcess) {
  OtherProcess other;
  const Config config = config_of("launch = { blocks = 1, passes = 16 }\nstream = [{ size = '2MiB', policy = 'cg' }]");
  int refused = 0;
  int flagged = 0;
  while (other.is_running()) {
    const PointResult point = run_of({config}, Counters::latency).experiments.at(0).points.at(0);
    if (point.has_finding("gpu_shared")) {
      EXPECT_EQ(point.status, Status::skipped);
      ++flagged;
    }
    if (const Metric* rate = point.metrics.find("l2_hit_rate")) {
      EXPECT_NEAR(rate->value, 0.9375, 0.02);
    } else {
      EXPECT_THAT(point.metrics.absent.at("l2_hit_rate"), testing::HasSubstr("another process"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(flagged, 0);
}

TEST_F(GpuLatency, TellsStreamsApart) {
  const PointResult point = run_points(R"(
    launch = { blocks = 1, passes = 16 }
    stream = [{ size = '16KiB', policy = 'ca' }, { size = '16KiB', policy = 'cg' }, { size = '16KiB', op = 'store' }])",
                                       Counters::latency)
                                .at(0);
  EXPECT_EQ(point.status, Status::pass) << describe(point);
  EXPECT_EQ(point.metrics.values.at("l1_hit_rate").source, Source::latency);
  EXPECT_NEAR(value(point, "a.l1_hit_rate"), 0.9375, 0.01);
  EXPECT_NEAR(value(point, "b.l1_hit_rate"), 0, 0.01);
  EXPECT_NEAR(value(point, "b.l2_hit_rate"), 0.9375, 0.02);
}

}  // namespace
}  // namespace cacheprobe::test
