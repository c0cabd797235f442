#include "experiment/streams/traffic.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string plan_error(const std::string& text) {
  return input_error([&] { return plan_of(text); });
}

TEST(Phases, RunInOrderOfNumberEachWithItsOwnPassesAndLength) {
  const Point point = plan_of(R"(
    launch = { blocks = 1, passes = 2, warmup = 5 }
    stream = [{ size = 128, phase = 7, passes = 3 }, { size = 4096, phase = 2 }, { size = 256, phase = 7 }])")
                          .points.at(0)
                          .point;
  const std::vector<Phase> phases = point.phases();
  ASSERT_EQ(phases.size(), 2U);
  EXPECT_EQ(phases[0].name(), "phase2");
  EXPECT_EQ(phases[0].launch.warmup, 5U);
  EXPECT_EQ(phases[1].launch.warmup, 0U);
  std::vector<std::uint64_t> instructions;
  for (const Traffic& traffic : TrafficCounter().count(point)) instructions.push_back(traffic.instructions);
  EXPECT_THAT(instructions, ElementsAre(3 * 2, 2 * 32, 3 * 2));
}

TEST(Streams, ThatCannotGoTogetherAreRefusedWithTheCause) {
  const auto error = [](const std::string& streams) { return plan_error("stream = [" + streams + "]"); };
  EXPECT_THAT(error("{ size = 64, passes = 2 }, { size = 64, passes = 3 }"),
              HasSubstr("b.passes: the streams of a phase walk together"));
  EXPECT_THAT(error("{ size = 64, buffer = 'c' }"), HasSubstr("no stream is named `c`"));
  EXPECT_THAT(error("{ size = 64, buffer = 'b' }, { size = 64, buffer = 'a' }"), HasSubstr("name each other"));
  EXPECT_THAT(error("{ size = 64 }, { buffer = 'a', memory = 'pinned' }"), HasSubstr("in device memory"));
  EXPECT_THAT(error("{ size = 512, pattern = 'chase' }, { buffer = 'a', op = 'store' }"), HasSubstr("break the ring"));
  EXPECT_THAT(error("{ size = 512, pattern = 'chase' }, { buffer = 'a', pattern = 'chase', seed = 2 }"),
              HasSubstr("one ring"));
  EXPECT_THAT(error("{ size = 64, persist = true }, { size = 64, persist = '50%' }"),
              HasSubstr("one persisting window"));
  EXPECT_THAT(error("{ size = 64, op = 'cp.async', policy = 'cg' }"), HasSubstr("16 bytes"));
  EXPECT_THAT(error("{ size = 64, policy = 'relaxed' }"), HasSubstr("a scope"));
  EXPECT_THAT(error("{ size = 64, policy = 'L2::evict_last', fraction = 0 }"), HasSubstr("above 0"));
  EXPECT_THAT(error("{ size = 64, policy = 'L2::evict_last', fraction = 50 }"), HasSubstr("\"50%\""));
  EXPECT_THAT(error("{ size = 64, fraction = 0.5 }"), HasSubstr("no effect on this policy"));
  EXPECT_THAT(error("{ size = 64, skew = 2 }"), HasSubstr("set pattern = \"zipf\""));
  EXPECT_THAT(error("{ pattern = 'indices' }"), HasSubstr("add file ="));
  EXPECT_THAT(
      plan_error(
          "launch = { threads = 1024, in_flight = 4 }\nstream = [{ size = 64, op = 'cp.async', type = 'uint4' }]"),
      HasSubstr("48 KiB"));
  EXPECT_THAT(plan_error("launch.passes = [1, 2]\nstream = [{ size = 64, passes = 2 }]"), HasSubstr("no effect"));
  EXPECT_THAT(plan_error("launch.l2_fetch = 48\nstream = [{ size = 64 }]"), HasSubstr("32, 64 or 128"));
}

TEST(Carveout, IsTheLeastThatLetsTheCopiesFillAnSm) {
  EXPECT_EQ(point_of("", "size = 64").launch.carveout, 0U);
  EXPECT_EQ(point_of("carveout = '50%'", "size = 64").launch.carveout, 50U);
  EXPECT_EQ(point_of("blocks = 1", "size = 64\nop = 'cp.async'").launch.carveout, 0U);
  EXPECT_EQ(point_of("", "size = 64\nop = 'cp.async'\ntype = 'uint4'").launch.carveout, 61U);  // 8 blocks of 17 KiB.
}

TEST(Fractions, SweepInSteps) {
  std::vector<double> fractions;
  for (const PlannedPoint& planned :
       plan_of("stream = [{ size = 64, policy = 'L2::evict_last', fraction = { from = 0.1, to = '30%', step = 0.1 } }]")
           .points) {
    fractions.push_back(planned.point.streams[0].access.fraction);
  }
  EXPECT_THAT(fractions, ElementsAre(0.1, 0.2, 0.3));
}

TEST(TargetKey, GivesEachPointItsOwnSizesAndBounds) {
  const Plan plan = plan_of(R"(
    target = ['local', 'T4', 'c1060']
    stream = [{ size = '1MiB', policy = 'cg' }]
    case = [{ name = 'fixed' }, { name = 'scaled', target = 't4', a.size = { from = '0.5*L2', to = '1*L2', factor = 2 } }]
    expect = [{ when.target = 't4', dram_read_bytes = { max = '1*L2' } }])");
  EXPECT_THAT(plan.axes, ElementsAre("case", "target", "a.size"));
  ASSERT_EQ(plan.points.size(), 5U);
  EXPECT_TRUE(plan.points[0].point.local);
  EXPECT_TRUE(plan.points[0].expectations.empty());
  EXPECT_EQ(plan.points[1].point.launch.blocks, 160U);
  EXPECT_EQ(plan.points[1].expectations.at(0).max, 4 << 20);
  EXPECT_EQ(plan.points[2].unsupported, "cg needs sm_20 or later");
  EXPECT_EQ(plan.points[3].point.streams[0].addresses.size, 2U << 20U);
  EXPECT_THAT(plan_error("target = 'h20'\nstream = [{ size = 64 }]"), HasSubstr("test.toml:1: unknown target `h20`"));
}

TEST(RelativeTo, PairsEachPointWithTheOneThatMatchesIt) {
  const auto references = [](const std::string& text, const std::vector<std::string>& overrides = {}) {
    std::vector<int> places;
    for (const PlannedPoint& planned : plan_of(text, overrides).points) {
      const bool has = !planned.expectations.empty() && planned.expectations[0].reference;
      places.push_back(has ? static_cast<int>(*planned.expectations[0].reference) : -1);
    }
    return places;
  };
  const std::string sweep = "stream = [{ size = [64, 128], policy = ['ld', 'cg'] }]\n";
  const std::string ratio = "expect = [{ relative_to = { a.policy = 'default' }, time_us = { max = 2 } }]";
  EXPECT_THAT(references(sweep + ratio), ElementsAre(-1, 0, -1, 2));
  EXPECT_THAT(references(sweep + ratio, {"a.policy=cg"}), ElementsAre(-1, -1));
  EXPECT_THAT(
      references("stream = [{ size = [64, 128] }]\ncase = [{ name = 'x' }, { name = 'y', a.policy = ['cg', 'cs'] }]\n"
                 "expect = [{ relative_to.case = 'x', l1_hit_rate = { min = '120%' } }]"),
      ElementsAre(-1, -1, 0, 0, 1, 1));
  EXPECT_THAT(plan_error(sweep + "expect = [{ relative_to.a.policy = 'cs', time_us = 1 }]"),
              HasSubstr("no matching point"));
  EXPECT_THAT(plan_error(sweep + "expect = [{ relative_to.a.policy = 'cg', sass = 'ok' }]"), HasSubstr("no ratio"));
  EXPECT_THAT(plan_error(sweep + "expect = [{ phase2.l1_hit_rate = 1 }]"), HasSubstr("no stream has that phase"));
}

}  // namespace
}  // namespace cacheprobe::test
