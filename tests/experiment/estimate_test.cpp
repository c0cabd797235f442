#include "experiment/streams/latency/estimate.h"

#include "core/target/catalogue.h"
#include "experiment/streams/latency/narrowing.h"
#include "experiment/streams/latency/shape.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// Made-up latencies. The far partition and DRAM overlap from 480 to 520 cycles.
ptx::Timings timings_of(ptx::u64 l1, ptx::u64 near, ptx::u64 far, ptx::u64 dram, ptx::u64 sectors_a_line = 4) {
  ptx::Timings timings{};
  const auto spread = [&](ptx::u64 sectors, ptx::u32 from, ptx::u32 to) {
    for (ptx::u64 i = 0; i < sectors; ++i)
      ++timings.sectors[ptx::latency_bin(from + static_cast<ptx::u32>(i % (to - from)))];
  };
  spread(l1, 32, 48);
  spread(near, 256, 328);
  spread(far, 400, 520);
  spread(dram, 480, 760);
  timings.lines = (l1 + near + far + dram) / sectors_a_line;
  return timings;
}

Calibration calibration() {
  const ptx::Timings l2 = timings_of(0, 7200, 2400, 0);
  return {Boundary(timings_of(1000, 0, 0, 0), l2), Boundary(l2, timings_of(0, 0, 0, 8400))};
}

Metrics estimated(const std::string& launch, const std::string& stream, const ptx::Timings& timings,
                  const Calibration& known = calibration()) {
  return latency_metrics(point_of(launch, stream), {{{timings}}, {known}});
}

double width(const Metric& metric) { return metric.max.value() - metric.min.value(); }

TEST(Boundary, SharesOutTheOverlapWhateverTheMix) {
  const Boundary past_l2 = calibration().past_l2;
  ASSERT_TRUE(past_l2.separates());
  for (const ptx::u64 dram : {0U, 2800U, 5600U, 8400U}) {
    const Bounded found = past_l2.slower_sectors(timings_of(0, 0, 8400 - dram, dram));
    EXPECT_NEAR(found.value, static_cast<double>(dram), 8400 * 0.005);
    EXPECT_LE(found.low, found.value);
    EXPECT_GE(found.high, found.value);
  }
}

TEST(Latency, GivesOneNumberForAnAlignedWalk) {
  const Metrics metrics = estimated("blocks = 1\npasses = 16", "size = '16KiB'", timings_of(7680, 0, 0, 512));
  EXPECT_EQ(metrics.values.at("l1_hit_rate").value, 0.9375);
  EXPECT_EQ(width(metrics.values.at("a.l1_hit_rate")), 0);
  EXPECT_EQ(metrics.values.at("l2_read_sectors").value, 512);
  EXPECT_NEAR(metrics.values.at("l2_hit_rate").value, 0, 0.01);
}

TEST(Latency, GivesARangeWhereALoadCanHitInPart) {
  const Metric rate =
      estimated("blocks = 1", "size = '16KiB'\noffset = 4", timings_of(0, 0, 0, 640, 2)).values.at("l1_hit_rate");
  EXPECT_EQ(rate.min, 0);
  EXPECT_GE(rate.max, 0.2);  // What the counters say.
}

TEST(Latency, GivesAWideRangeAtTheEdgeOfL1OnlyWhereOrderCanMatter) {
  const auto l1_width = [](const char* stream) {
    const ptx::u64 sectors_a_line = std::string(stream).find("chase") != std::string::npos ? 1 : 4;
    const ptx::u64 pass = 2048 * sectors_a_line;
    return width(estimated("blocks = 1\npasses = 16", std::string("size = '256KiB'\n") + stream,
                           timings_of(0, 15 * pass, 0, pass, sectors_a_line))
                     .values.at("l1_hit_rate"));
  };
  EXPECT_EQ(l1_width("policy = 'ca'"), 0.9375);
  EXPECT_EQ(l1_width("policy = 'cg'"), 0);
  EXPECT_NEAR(l1_width("pattern = 'chase'"), 0.015, 1e-9);
}

TEST(Latency, AllowsThatTheProbeLosesLinesAtTheEdgeOfL2) {
  const auto l2_rate = [](const char* size, ptx::u64 pass) {
    return estimated("blocks = 1\npasses = 4", std::string("policy = 'cg'\nsize = ") + size,
                     timings_of(0, 3 * pass, 0, pass))
        .values.at("l2_hit_rate");
  };
  const Metric edge = l2_rate("'27MiB'", 27 * 32768UL);
  const Metric small = l2_rate("'4MiB'", 4 * 32768UL);
  EXPECT_NEAR(edge.max.value() - edge.value, 0.015, 1e-6);
  EXPECT_LT(small.max.value(), edge.max.value() - 0.001);  // It has only the calibration's width.
}

TEST(Latency, GivesARangeForEvictFirstLinesInAnL2ThatStartsFull) {
  const auto l2_width = [](const std::string& cache) {
    return width(estimated("blocks = 1\npasses = 16\ncache = " + cache, "policy = 'lu'\nsize = '16KiB'",
                           timings_of(0, 7680, 0, 512))
                     .values.at("l2_hit_rate"));
  };
  EXPECT_GE(l2_width("'full'"), 0.1);
  EXPECT_LT(l2_width("'cold'"), 0.02);
}

TEST(Latency, SaysSoWhereTheLevelsCannotBeToldApart) {
  Calibration loaded = calibration();
  loaded.past_l2 = Boundary(timings_of(0, 100, 0, 900), timings_of(0, 0, 0, 1000));
  const Metrics metrics = estimated("blocks = 1", "size = '16KiB'", timings_of(0, 0, 0, 512), loaded);
  EXPECT_EQ(metrics.values.at("l1_hit_rate").value, 0);
  EXPECT_THAT(metrics.absent.at("l2_hit_rate"), HasSubstr("cannot tell"));
}

TEST(Latency, GivesALoneWarpARangeAtTheEdgeOfL1) {
  const Metrics metrics = estimated("blocks = 1\nthreads = 32\nin_flight = 1\npasses = 4", "size = '256KiB'",
                                    timings_of(9175, 15401, 0, 8192));
  EXPECT_NEAR(metrics.values.at("l1_hit_rate").value, 0.28, 0.001);
  EXPECT_LT(metrics.values.at("l1_hit_rate").min.value(), 0.18);
}

TEST(Latency, TheModelNarrowsARangeOnlyWhereItIsValidated) {
  Point point = point_of("blocks = 1\npasses = 2", "size = '16KiB'\noffset = 64");
  const Metrics timed{
      {{"a.l1_hit_rate", {0.5, Source::latency, 0.5, 0.875}}, {"a.l2_read_sectors", {512, Source::latency, 128, 512}}},
      {}};
  const ProbeResult hopper = narrowed(point, timed);
  EXPECT_TRUE(hopper.narrowed_by_model);
  const Metric rate = hopper.metrics.values.at("a.l1_hit_rate");
  EXPECT_EQ(rate.value, 0.5);
  EXPECT_EQ(rate.min, 0.5);
  EXPECT_NEAR(rate.max.value(), 0.54, 1e-9);

  point.target = std::make_shared<Target>(load_target("t4"));
  const ProbeResult other = narrowed(point, timed);
  EXPECT_FALSE(other.narrowed_by_model);
  EXPECT_THAT(other.metrics.values, testing::IsEmpty());
  EXPECT_THAT(other.metrics.absent.at("a.l1_hit_rate"), HasSubstr("from 50 to 88%"));
}

TEST(Latency, GivesNoValueWhereTheProbeAndTheModelDisagree) {
  const ProbeResult result = narrowed(point_of("blocks = 1\npasses = 2", "size = '16KiB'"),
                                      {{{"l1_hit_rate", {0, Source::latency, 0, 0.75}}}, {}});
  EXPECT_THAT(result.metrics.values, testing::IsEmpty());
  EXPECT_THAT(result.metrics.absent.at("l1_hit_rate"), testing::StartsWith(timing_cannot));
}

TEST(Probe, LetsWarpsRunFreelyOnlyWhereTheyCannotDelayEachOther) {
  const auto turns = [](const char* launch, const char* stream) { return probe_turns(point_of(launch, stream)); };
  EXPECT_EQ(turns("blocks = 1", "size = '1MiB'"), 1U);
  EXPECT_EQ(turns("blocks = 1\nthreads = 1024", "size = '1MiB'"), 4U);
  EXPECT_EQ(turns("blocks = 1", "size = '1MiB'\ntype = 'u8'"), 8U);
  EXPECT_EQ(turns("", "size = '1MiB'"), 8U);
}

}  // namespace
}  // namespace cacheprobe::test
