// What the hardware is known to do, asserted on its counters. Counts are exact, and hit rates within one point.
#include "gpu.h"

namespace cacheprobe::test {
namespace {

constexpr double one_point = 0.01;
constexpr double fifteen_of_sixteen = 0.9375;

using GpuCrossChecks = CounterTest;

// The answers were established on Hopper. Other chips need not give them.
class GpuKnownAnswers : public CounterTest {
 protected:
  void SetUp() override {
    CounterTest::SetUp();
    if (!IsSkipped() && !HasFailure() && gpu().arch != 90) GTEST_SKIP() << "these are the answers of sm_90";
  }
};

TEST_F(GpuKnownAnswers, PoliciesThatKeepASmallBufferInL1) {
  for (const PointResult& point : passing(R"(
    launch = { blocks = 1, passes = 16 }
    stream = [{ size = '16KiB', policy = ['default', 'ca', 'cs', 'nc', 'L1::evict_last', 'cg.nc'] }]
    expect = [{ when.a.policy = 'cg.nc', sass = 'modifier_lost' }])")) {
    SCOPED_TRACE(describe(point));
    EXPECT_EQ(point.metrics.values.at("l1_sectors").source, Source::counter);
    EXPECT_EQ(value(point, "load_instructions"), 2048);
    EXPECT_EQ(value(point, "l1_sectors"), 8192);
    EXPECT_EQ(value(point, "l1_hit_rate"), fifteen_of_sixteen);
    EXPECT_NEAR(value(point, "l2_read_sectors"), 512, 512 * one_point);
  }
}

TEST_F(GpuKnownAnswers, LoadsThatMissL1HitL2) {
  for (const PointResult& point : passing(R"(
    launch = { blocks = 1, passes = 16 }
    stream = [{ size = '16KiB' }]
    case = [
      { name = 'bypass', a.policy = ['cg', 'cv', 'lu', 'L1::no_allocate'] },
      { name = 'too large', a.policy = 'ca', a.size = '1MiB' },
      { name = 'whole GPU', a.policy = 'cg', a.size = '24MiB', launch.blocks = 'fill' },
    ])")) {
    SCOPED_TRACE(describe(point));
    EXPECT_EQ(value(point, "l1_hit_rate"), 0);
    EXPECT_NEAR(value(point, "l2_hit_rate"), fifteen_of_sixteen, one_point);
  }
}

// Identical launches give from 45% to 60% here.
TEST_F(GpuKnownAnswers, LinesMarkedForEvictionLoseAboutHalfTheirHitsInAFullL2) {
  for (const PointResult& point : passing(R"(
    launch = { blocks = 1, passes = 16, cache = 'full' }
    stream = [{ size = '128KiB', policy = ['lu', 'L1::no_allocate'] }])")) {
    EXPECT_EQ(value(point, "l1_hit_rate"), 0);
    EXPECT_NEAR(value(point, "l2_hit_rate"), 0.5, 0.15);
  }
}

TEST_F(GpuKnownAnswers, L1DoesNotOutliveALaunchButL2Does) {
  const PointResult point =
      passing("launch = { blocks = 1, cache = 'warm' }\nstream = [{ size = '16KiB', policy = 'ca' }]").at(0);
  EXPECT_EQ(value(point, "l1_hit_rate"), 0);
  EXPECT_NEAR(value(point, "l2_hit_rate"), 1, one_point);
}

TEST_F(GpuKnownAnswers, EachCacheStateIsWhatItSays) {
  constexpr double size = 8 << 20;
  const auto points =
      passing("launch.cache = ['warm', 'cold', 'full', 'dirty']\nstream = [{ size = '8MiB', policy = 'cg' }]");
  for (std::size_t i = 0; i < points.size(); ++i) {
    SCOPED_TRACE(describe(points[i]));
    EXPECT_NEAR(value(points[i], "l2_hit_rate"), i == 0 ? 1 : 0, one_point);
    EXPECT_NEAR(value(points[i], "dram_read_bytes"), i == 0 ? 0 : size, size * one_point);
    EXPECT_EQ(value(points[i], "dram_write_bytes") > size / 8, i == 3);
  }
}

// How many hit depends on the card and on how far the blocks drift apart, so DRAM's own counter is the reference.
TEST_F(GpuKnownAnswers, AtTheEdgeOfL2TheMissesAreWhatDramSupplied) {
  const PointResult point = passing("launch.passes = 16\nstream = [{ size = '40MiB', policy = 'cg' }]").at(0);
  EXPECT_LE(value(point, "l2_hit_rate"), fifteen_of_sixteen);
  EXPECT_NEAR(value(point, "l2_hit_rate"), 1 - value(point, "dram_read_bytes") / value(point, "requested_bytes"),
              one_point);
}

// Sixteen wide loads in flight take too many registers for eight blocks on an SM to run at once.
TEST_F(GpuKnownAnswers, MoreThanL2HoldsHitsOnlyInWavesAndFillIsOne) {
  const std::vector<PointResult> points = passing(R"(
    launch = { warmup = 1, passes = 4, in_flight = 16, blocks = ['8*SM', 'fill'] }
    stream = [{ size = '1.25*L2', type = 'uint4', policy = 'cg' }])");
  EXPECT_GT(value(points.at(0), "l2_hit_rate"), 0.8);
  EXPECT_TRUE(points.at(0).has_finding("runs_in_waves"));
  EXPECT_LT(value(points.at(1), "l2_hit_rate"), 0.3);
  EXPECT_FALSE(points.at(1).has_finding("runs_in_waves"));
}

TEST_F(GpuKnownAnswers, AFarHitCountsOnceWhateverItFetches) {
  const PointResult point =
      passing("launch = { blocks = 1, passes = 3 }\nstream = [{ size = '0.7*L2', stride = 128, policy = 'cg' }]").at(0);
  EXPECT_GT(value(point, "l2_hit_rate"), 0.25);
  EXPECT_NEAR(value(point, "l2_hit_rate"), 1 - value(point, "dram_read_bytes") / 64 / value(point, "l1_sectors"),
              one_point);
}

TEST_F(GpuKnownAnswers, AtTheEdgeOfL1NoRateIsImpossible) {
  for (const PointResult& point :
       passing("launch = { blocks = 1, passes = 16 }\nstream = [{ size = ['256KiB', '288KiB'], policy = 'ca' }]")) {
    const Metric& rate = point.metrics.values.at("l2_hit_rate");
    EXPECT_LE(rate.max.value_or(rate.value), fifteen_of_sixteen + one_point);
  }
}

TEST_F(GpuKnownAnswers, SectorsAndDramFetchesOfOffsetsAndStrides) {
  const auto points = passing(R"(
    stream = [{ size = '64MiB' }]
    case = [
      { name = 'offset', a.offset = 4 },
      { name = 'stride', a.stride = [64, 128, 256] },
      { name = 'prefetch', a.stride = 256, a.policy = 'L2::256B' },
    ])");
  const auto fetched = [&](std::size_t i) {
    return value(points.at(i), "dram_read_bytes") / 32 / value(points.at(i), "l1_sectors");
  };
  EXPECT_EQ(value(points[0], "l1_sectors"), 5 * value(points[0], "load_instructions"));
  EXPECT_EQ(value(points[0], "load_efficiency"), 0.8);
  for (const std::size_t i : {1U, 2U, 3U}) EXPECT_NEAR(fetched(i), 2, 0.02);
  EXPECT_NEAR(fetched(4), 8, 0.5);
  // The rest of a 64-byte fetch is no read by an SM. Two sectors of a prefetch of the next line do count as one.
  const auto reached_l2 = [&](std::size_t i) {
    return value(points.at(i), "l2_read_sectors") / value(points.at(i), "l1_sectors");
  };
  for (const std::size_t i : {1U, 2U, 3U}) EXPECT_NEAR(reached_l2(i), 1, one_point);
  EXPECT_NEAR(reached_l2(4), 3, one_point);
  EXPECT_EQ(points[4].findings.at(0).id, "prefetch_counted");
}

TEST_F(GpuKnownAnswers, AGatherHasTheSameSectorsForEveryWindow) {
  const auto points = passing(R"(
    launch.blocks = 'cover'
    stream = [{ size = '1GiB', type = 'uint4', pattern = 'random', record = 32, window = ['8KiB', '1GiB'] }])");
  EXPECT_EQ(value(points[0], "l1_sectors"), value(points[1], "l1_sectors"));
  EXPECT_NEAR(value(points[0], "l2_read_sectors") / value(points[1], "l2_read_sectors"), 1, one_point);
  EXPECT_GT(value(points[1], "dram_read_bytes"), 1.5 * value(points[0], "dram_read_bytes"));
}

TEST_F(GpuKnownAnswers, ASmallCopyEndsWithItsWritesStillInL2) {
  const PointResult point = passing("stream = [{ size = '8MiB' }, { size = '8MiB', op = 'store' }]").at(0);
  EXPECT_NEAR(value(point, "l2_hit_rate"), 0, one_point);
  EXPECT_LT(value(point, "dram_write_bytes"), (8 << 20) * one_point);
}

TEST_F(GpuKnownAnswers, EveryShippedConfigPasses) {
  std::vector<Config> configs;
  for (const auto& entry : std::filesystem::directory_iterator(source_file("configs"))) {
    if (entry.is_regular_file()) configs.push_back(load_config(entry.path()));
  }
  ASSERT_GE(configs.size(), 5U);
  for (const ExperimentResult& experiment : run_of(configs, Counters::cupti).experiments) {
    for (const PointResult& point : experiment.points)
      EXPECT_EQ(point.status, Status::pass) << experiment.name << ": " << describe(point);
  }
}

TEST_F(GpuCrossChecks, AgreeOnAwkwardShapes) {
  EXPECT_EQ(passing(R"(
    launch = { blocks = 3, threads = 100, passes = 3, warmup = 1 }
    stream = [{ size = 49984 }, { size = 1000, accesses = 777, type = 'u16', addressing = 'generic' }]
    case = [
      { name = 'patterns', a.pattern = ['linear', 'broadcast', 'random'], a.type = ['u8', 'v2.u16', 'double', 'uint4'], a.offset = 16 },
      { name = 'chase', a.pattern = 'chase', a.type = ['u32', 'u64', 'uint4'], a.stride = [16, 128], a.accesses = [77, 390] },
      { name = 'store', b.op = 'store', launch.scope = ['grid', 'block'] },
      { name = 'cover', launch.blocks = 'cover', launch.passes = 1, launch.warmup = 0, launch.in_flight = [1, 3] },
      { name = 'wide indices', a.size = '2.5GiB', a.type = 'u8', a.accesses = 100000, a.pattern = 'random' },
    ])")
                .size(),
            29U);
}

TEST_F(GpuCrossChecks, SeeNoLoadWhereTheAuditSaysThatNoneRuns) {
  for (const PointResult& point : passing(R"(
    launch = { blocks = 'cover', sink = ['none', 'pointer'] }
    stream = [{ size = '1MiB' }]
    expect = [{ sass = ['removed', 'guarded'] }])")) {
    EXPECT_EQ(value(point, "load_instructions"), 0);
    EXPECT_EQ(point.cross_checks.at(0).outcome, Outcome::fail);
  }
}

TEST_F(GpuCrossChecks, ReadAnyFurtherCounterByName) {
  const PointResult point = passing(R"(
    launch = { warmup = 1, passes = 2 }
    stream = [{ size = '1MiB', policy = 'cg' }]
    measure.counters = ['lts__t_sectors_srcunit_tex_op_read.sum', 'lts__t_sectorz.sum'])")
                                .at(0);
  EXPECT_NEAR(value(point, "lts__t_sectors_srcunit_tex_op_read.sum"), 65536, 65536 * one_point);
  EXPECT_THAT(point.metrics.absent.at("lts__t_sectorz.sum"), testing::HasSubstr("did you mean `lts__t_sectors`?"));
}

}  // namespace
}  // namespace cacheprobe::test
