// Each rule is tried both ways: where it must give a finding, and where it must not.
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/judge/judge.h"
#include "helpers.h"
#include "measuring/timing.h"
#include "results/report/remarks.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using PrintedValues = std::map<std::string, double>;

constexpr double real_mib = 1 << 20;

// Judges a config on made-up readings, one set for each point, on an H200 whose DRAM peaks at 4,800 GB/s.
class Findings : public testing::Test {
 protected:
  void judge(const std::string& text, const std::vector<PrintedValues>& readings) {
    Target target = load_target("h200");
    target.dram_peak_gbs = 4800;
    const Plan plan = make_plan(config_of(text), target, [&](const Point&) { return registers; });
    std::vector<Evidence> evidence;
    evidence.reserve(plan.points.size());
    for (const PlannedPoint& planned : plan.points)
      evidence.push_back(evidence_for(planned.point, readings.at(evidence.size())));
    results = judge_plan(plan, evidence, {Method::counters, "", ""});
  }

  // Empty if the point has no such finding.
  [[nodiscard]] std::string said(const std::string& id, std::size_t point = 0) const {
    for (const Finding& finding : results.at(point).findings) {
      if (finding.id == id) return finding.text;
    }
    return "";
  }

  std::vector<PointResult> results;
  Verdict verdict = Verdict::ok;
  Source source = Source::counter;
  double time_uncertainty = 0;
  std::uint64_t registers = 32;

 private:
  [[nodiscard]] Evidence evidence_for(const Point& point, const PrintedValues& readings) const {
    Evidence evidence;
    evidence.traffic = TrafficCounter().count(point);
    evidence.audit.verdict = verdict;
    double requested = 0;
    for (const Stream& stream : point.streams) {
      const std::string sass = sass_form(as_compiled(stream.access, 90), 90).text();
      evidence.audit.accesses.push_back({ptx_instruction(stream.access), sass, verdict, "", 64});
      requested += static_cast<double>(evidence.traffic[stream.index].requested_bytes);
    }
    Metrics& metrics = evidence.measurement.metrics;
    for (const auto& [name, value] : readings) metrics.values[name] = {value, source, value, value};
    if (const auto time = readings.find("time_us"); time != readings.end() && time->second == 0) {
      metrics.values.erase("time_us");
      metrics.absent["time_us"] = too_short_reason;
    } else if (time != readings.end()) {
      metrics.values["time_us"] = {time->second, Source::timer, {}, {}, time_uncertainty};
      metrics.values["bandwidth_gbs"] = {requested / 1000 / time->second, Source::timer};
    }
    return evidence;
  }
};

constexpr const char* copy_config = "stream = [{ size = '16MiB' }, { size = '16MiB', op = 'store' }]";

TEST_F(Findings, BlameCacheHitsForABandwidthAboveThePeak) {
  const std::string read = "stream = [{ size = '100MiB' }]";
  judge(read, {{{"time_us", 10}, {"l1_hit_rate", 0}, {"l2_hit_rate", 0.75}, {"dram_read_bytes", 25 * real_mib}}});
  EXPECT_EQ(said("above_dram_peak"),
            "10,486 GB/s is above DRAM's peak of 4,800 because 75% of the loads that reach L2 hit there; DRAM itself "
            "moves 25 MiB, or 2,621 GB/s");
  judge(read, {{{"time_us", 10}, {"l1_hit_rate", 0.9}, {"l2_hit_rate", 0}}});
  EXPECT_THAT(said("above_dram_peak"), testing::EndsWith("because 90% of the loads hit in L1"));
  judge(read, {{{"time_us", 22}, {"l1_hit_rate", 0}, {"l2_hit_rate", 0.75}}});
  EXPECT_EQ(said("above_dram_peak"), "");
}

TEST_F(Findings, BlameMergedReadsAndBulkCopiesThatHit) {
  const std::string shared = "stream = [{ size = '32MiB', share = 4 }]";
  judge(shared, {{{"time_us", 10}, {"l1_hit_rate", 0}, {"l2_hit_rate", 0}, {"l2_read_sectors", real_mib}}});
  EXPECT_THAT(said("above_dram_peak"), HasSubstr("because 75% of the loads that miss L1 merge"));
  judge(shared, {{{"time_us", 10}, {"l1_hit_rate", 0}, {"l2_hit_rate", 0.75}, {"l2_read_sectors", 4 * real_mib}}});
  EXPECT_THAT(said("above_dram_peak"), testing::EndsWith("because 75% of the loads that reach L2 hit there"));
  judge("stream = [{ size = '100MiB', op = 'cp.async.bulk' }]", {{{"time_us", 10}, {"l2_hit_rate", 0.5}}});
  EXPECT_THAT(said("above_dram_peak"), testing::EndsWith("because 50% of the loads that reach L2 hit there"));
}

TEST_F(Findings, BlameWritesThatAreStillInL2) {
  PrintedValues readings{{"time_us", 5},
                         {"l1_hit_rate", 0},
                         {"l2_hit_rate", 0},
                         {"dram_read_bytes", 16 * real_mib},
                         {"dram_write_bytes", 0}};
  judge(copy_config, {readings});
  EXPECT_THAT(said("above_dram_peak"),
              HasSubstr("because DRAM takes 0 B of the 16 MiB stored, and the rest ends in L2; "));
  readings["dram_write_bytes"] = 16 * real_mib;
  judge(copy_config, {readings});
  EXPECT_THAT(said("above_dram_peak"), HasSubstr("because nothing stays off the bus, so the time of 5 us is too low"));
}

TEST_F(Findings, LeaveNoFigureAboveThePeakWithoutACause) {
  judge("stream = [{ size = '100MiB' }]", {{{"time_us", 10}}});
  EXPECT_THAT(said("above_dram_peak"), HasSubstr("no hit rate was measured"));
  judge("stream = [{ size = '100MiB', pattern = 'broadcast' }]", {{{"time_us", 10}, {"l1_hit_rate", 0}}});
  EXPECT_THAT(said("above_dram_peak"), HasSubstr("each byte 32 times"));
  verdict = Verdict::removed;
  judge("stream = [{ size = '100MiB' }]", {{{"time_us", 10}}});
  EXPECT_THAT(said("above_dram_peak"), HasSubstr("the audit says removed"));
}

TEST_F(Findings, NameTheStrideOrOffsetThatWastesSectors) {
  judge(
      "stream = [{ size = '1MiB' }]\ncase = [{ name = 'a', a.stride = 16 }, { name = 'b', a.offset = 4 }, "
      "{ name = 'c', a.offset = 32 }, { name = 'd', a.pattern = 'broadcast' }, { name = 'e', a.pattern = 'chase' }]",
      std::vector<PrintedValues>(5));
  EXPECT_EQ(said("sectors_wasted", 0),
            "stream a's stride of 16 bytes makes a warp move 512 bytes to use 128, so 75% is wasted");
  EXPECT_THAT(said("sectors_wasted", 1), HasSubstr("offset of 4 bytes makes a warp move 160 bytes to use 128"));
  for (const std::size_t silent : {2U, 3U, 4U}) EXPECT_EQ(said("sectors_wasted", silent), "");
}

TEST_F(Findings, BlameNoStrideOrOffsetForWhatAPatternOrAPartWarpWastes) {
  judge(
      "stream = [{ size = '1MiB' }]\ncase = [{ name = 'a', a.stride = 8, a.pattern = 'random' }, "
      "{ name = 'b', a.offset = 32, launch.threads = 36 }]",
      std::vector<PrintedValues>(2));
  EXPECT_THAT(said("sectors_wasted", 0), HasSubstr("stream a's random pattern"));
  EXPECT_EQ(said("sectors_wasted", 1), "");
}

TEST_F(Findings, MeasureAPrefetchAgainstWhatTheLoadsAskedFor) {
  judge("stream = [{ size = '64MiB', stride = 256, policy = 'L2::256B' }]",
        {{{"l1_hit_rate", 0}, {"l2_read_sectors", 3 * 262144}, {"dram_read_bytes", 64 * real_mib}}});
  EXPECT_THAT(said("dram_overfetch"), HasSubstr("8.00 times the 8 MiB"));
}

TEST_F(Findings, SeeOverFetchOnlyAboveTheBackground) {
  const auto found = [&](double sectors, double dram_bytes) {
    judge("stream = [{ size = '64MiB', stride = 128 }]",
          {{{"l2_read_sectors", sectors}, {"dram_read_bytes", dram_bytes}}});
    return said("dram_overfetch");
  };
  EXPECT_THAT(found(524288, 32 * real_mib), HasSubstr("32 MiB, 2.00 times the 16 MiB"));
  EXPECT_EQ(found(524288, 17 * real_mib), "");
  EXPECT_EQ(found(32, 8192), "");
}

TEST_F(Findings, MarkTheFirstSizeThatOutgrowsALevel) {
  const auto rates = [](double l1, double l2) { return PrintedValues{{"l1_hit_rate", l1}, {"l2_hit_rate", l2}}; };
  judge("launch = { blocks = 1, passes = 10 }\nstream = [{ size = ['200KiB', '800KiB', '1600KiB', '64MiB', '1GiB'] }]",
        {rates(0.9, 0), rates(0, 0.9), rates(0, 0.9), rates(0, 0.3), rates(0, 0)});
  EXPECT_THAT(said("outgrew_l1", 1),
              AllOf(HasSubstr("800 KiB"), HasSubstr("0% of the loads hit"), HasSubstr("gives 90%")));
  EXPECT_THAT(said("outgrew_l2", 3), AllOf(HasSubstr("64 MiB"), HasSubstr("serve 30%")));
  for (const std::size_t silent : {0U, 2U, 3U, 4U}) EXPECT_EQ(said("outgrew_l1", silent), "");
  for (const std::size_t silent : {0U, 1U, 2U, 4U}) EXPECT_EQ(said("outgrew_l2", silent), "");
}

TEST_F(Findings, DoNotBlameCapacityForWhatIsNeverReadAgainOrNeverKept) {
  judge(
      "launch.blocks = 1\nstream = [{ size = '300KiB' }]\ncase = [{ name = 'once' }, "
      "{ name = 'cg', launch.passes = 9, a.policy = 'cg' }, { name = 'again', launch.passes = 9 }]",
      std::vector<PrintedValues>(3, {{"l1_hit_rate", 0}, {"l2_hit_rate", 0.88}}));
  EXPECT_EQ(said("outgrew_l1", 0), "");
  EXPECT_EQ(said("outgrew_l1", 1), "");
  EXPECT_NE(said("outgrew_l1", 2), "");
}

TEST_F(Findings, SayWhenWavesOfBlocksShrinkTheWorkingSet) {
  const auto found = [&](const std::string& launch, const std::string& stream, double l1, double l2) {
    judge("launch = { " + launch + " }\nstream = [{ type = 'uint4', " + stream + " }]",
          {{{"l1_hit_rate", l1}, {"l2_hit_rate", l2}}});
    return said("runs_in_waves");
  };
  const std::string random = "size = '75MiB', policy = 'cg', pattern = 'random', record = 128";
  EXPECT_EQ(found("passes = 8", random, 0, 0.85), "") << "all the blocks run at once";
  registers = 64;
  const std::string eight = "blocks = '8*SM', ";
  EXPECT_THAT(found(eight + "passes = 8", random, 0, 0.85),
              AllOf(HasSubstr("only 528 of the 1,056 blocks"),
                    HasSubstr("L2 has to hold 37.5 MiB at a time and not 75 MiB"), HasSubstr("\"fill\"")));
  EXPECT_EQ(found("passes = 8", random, 0, 0.85), "") << "fill is one wave";
  EXPECT_EQ(found(eight + "passes = 1", random, 0, 0.85), "") << "nothing is read again";
  EXPECT_EQ(found(eight + "passes = 8, scope = 'block'", random, 0, 0.85), "") << "each block reads all of it";
  EXPECT_EQ(found(eight + "passes = 8", random, 0, 0.01), "") << "it changed nothing";
  EXPECT_EQ(found(eight + "passes = 8", "size = '8MiB', policy = 'cg'", 0, 0.87), "") << "all of it would fit";
  EXPECT_THAT(found("passes = 8, blocks = 'cover'", "size = '1GiB'", 0.87, 0), HasSubstr("L1 has to hold 16 KiB"));
}

TEST_F(Findings, SayWhenAHitRateDependsOnWhereTheDataLies) {
  const auto found = [&](const std::string& stream, double l2_hit_rate, int warmup = 1) {
    judge(formatted("launch.warmup = {}\nstream = [{{ policy = 'cg', {} }}]", warmup, stream),
          {{{"l1_hit_rate", 0}, {"l2_hit_rate", l2_hit_rate}}});
    return !said("placement_matters").empty();
  };
  EXPECT_TRUE(found("size = '0.75*L2'", 0.94));
  EXPECT_TRUE(found("size = '8*L2', stride = 1024", 0.3));
  EXPECT_FALSE(found("size = '0.75*L2'", 0.995));
  EXPECT_FALSE(found("size = '1.5*L2'", 0.005));
  EXPECT_FALSE(found("size = '8*L2'", 0.3));
  EXPECT_FALSE(found("size = '1MiB'", 0.3));
  EXPECT_FALSE(found("size = '1*L2'", 0.3, 0)) << "nothing is read again";
  source = Source::model;
  EXPECT_FALSE(found("size = '0.75*L2'", 0.94));
}

TEST_F(Findings, ApplyLittlesLawOnlyToAnIdleBus) {
  const auto found = [&](const std::string& launch, double time_us, double l2_hit_rate) {
    judge("launch = { " + launch + " }\nstream = [{ size = '1GiB' }]",
          {{{"time_us", time_us}, {"l1_hit_rate", 0}, {"l2_hit_rate", l2_hit_rate}}});
    return said("too_few_in_flight");
  };
  EXPECT_THAT(found("blocks = 132, in_flight = 1", 2000, 0),
              AllOf(HasSubstr("33,792 threads with 1 load each keep 132 KiB"), HasSubstr("needs 1.5")));
  EXPECT_EQ(found("in_flight = 4", 2000, 0), "") << "enough are in flight";
  EXPECT_EQ(found("in_flight = 1", 240, 0), "") << "the bus is full";
  EXPECT_EQ(found("blocks = 132, in_flight = 1", 2000, 0.9), "") << "it is not reading DRAM";
}

TEST_F(Findings, SayWhenAKernelIsTooShortToTime) {
  judge("stream = [{ size = [64, 128, 256] }]", {{{"time_us", 0}}, {{"time_us", 2}}, {{"time_us", 20}}});
  EXPECT_THAT(said("too_short_to_time", 0), HasSubstr("launch.passes"));
  EXPECT_THAT(said("too_short_to_time", 1), HasSubstr("25% off"));
  EXPECT_EQ(said("too_short_to_time", 2), "");
}

TEST_F(Findings, SayWhenTheStartOfAPassShowsInALatency) {
  judge("stream = [{ pattern = 'chase', size = '16KiB', accesses = [128, 4096] }]",
        {{{"latency_cycles", 33.1}}, {{"latency_cycles", 32.1}}});
  EXPECT_THAT(said("short_chase", 0), HasSubstr("1.1 cycles to each of its 128 loads"));
  EXPECT_EQ(said("short_chase", 1), "");
  judge("stream = [{ pattern = 'chase', size = '16KiB' }, { pattern = 'chase', size = '16KiB', phase = 2 }]",
        {{{"phase1.latency_cycles", 660}, {"phase2.latency_cycles", 33.1}}});
  EXPECT_THAT(said("short_chase"), testing::StartsWith("phase2.latency_cycles"));
}

TEST_F(Findings, GroupPoliciesThatCompileAlike) {
  judge("stream = [{ size = [64, 128], policy = ['cs', 'cg', 'L1::evict_first'] }]", std::vector<PrintedValues>(6));
  EXPECT_THAT(said("same_instruction", 0),
              testing::StartsWith("cs and L1::evict_first compile to the same instruction"));
  EXPECT_EQ(said("same_instruction", 5), said("same_instruction", 0));
  EXPECT_EQ(said("same_instruction", 1), "");
  verdict = Verdict::unchecked;
  judge("stream = [{ size = 64, policy = ['cs', 'L1::evict_first'] }]", std::vector<PrintedValues>(2));
  EXPECT_EQ(said("same_instruction"), "");
}

TEST_F(Findings, SayWhatDiffersWhereCountsAreEqualAndTimesAreNot) {
  const auto gather = [](double time_us, double sectors, double dram) {
    return PrintedValues{
        {"time_us", time_us}, {"l2_read_sectors", sectors}, {"dram_read_bytes", dram * real_mib}, {"l2_hit_rate", 0.5}};
  };
  const std::string text = "stream = [{ size = '64MiB', pattern = 'random', record = 32, window = ['8KiB', '64MiB'] }]";
  judge(text, {gather(100, 2e6, 64), gather(250, 2e6, 128)});
  EXPECT_EQ(said("equal_counts_unequal_times"),
            "#2 takes 2.50 times as long as #1 with the same L1 and L2 sectors; besides a.window (64 MiB against 8 "
            "KiB), they differ in dram_read_bytes (128 MiB against 64 MiB)");
  judge(text, {gather(100, 2e6, 64), gather(250, 2e6, 64)});
  EXPECT_THAT(said("equal_counts_unequal_times"), HasSubstr("nothing that was measured differs"));
  judge(text, {gather(100, 2e6, 64), gather(250, 3e6, 128)});
  EXPECT_EQ(said("equal_counts_unequal_times"), "");
  judge(text, {gather(100, 2e6, 64), gather(110, 2e6, 128)});
  EXPECT_EQ(said("equal_counts_unequal_times"), "");
}

TEST_F(Findings, CallAGapWithinTheNoiseNoDifference) {
  const std::string text = "stream = [{ size = '1MiB', policy = ['ca', 'cg', 'cs'] }]";
  const std::vector<PrintedValues> times{{{"time_us", 100}}, {{"time_us", 120}}, {{"time_us", 103}}};
  judge(text, times);
  EXPECT_EQ(said("no_measurable_difference"), "");
  time_uncertainty = 2;
  judge(text, times);
  EXPECT_EQ(said("no_measurable_difference"),
            "a.policy makes no measurable difference between #1, 3: they take 100 to 103 us, and the noise is 4.5 us");
  EXPECT_EQ(said("no_measurable_difference", 1), "");
  judge("stream = [{ size = ['1MiB', '2MiB'] }]", {times[0], times[0]});
  EXPECT_EQ(said("no_measurable_difference"), "") << "twice the work in the same time is a difference";
}

TEST_F(Findings, WarnOfWhatTheHardwareDoesDifferently) {
  judge("stream = [{ size = 64, policy = 'L2::evict_last', fraction = [0.3, 0.25] }]",
        {{{"sm_clock_mhz", 825}}, {{"sm_clock_mhz", 1975}}});
  EXPECT_THAT(said("fraction_rounded", 0), HasSubstr("0.3 is 5/16"));
  EXPECT_THAT(said("clock_reduced", 0), HasSubstr("825 MHz"));
  EXPECT_EQ(said("fraction_rounded", 1) + said("clock_reduced", 1), "");
}

TEST_F(Findings, SayWhereCountersIncludeAPrefetch) {
  const std::string text = "stream = [{ size = 64, policy = ['L2::256B', 'L2::128B'] }]";
  judge(text, std::vector<PrintedValues>(2, {{"l2_read_sectors", 6}}));
  EXPECT_NE(said("prefetch_counted", 0), "");
  EXPECT_EQ(said("prefetch_counted", 1), "");
  source = Source::latency;
  judge(text, std::vector<PrintedValues>(2, {{"l2_read_sectors", 6}}));
  EXPECT_EQ(said("prefetch_counted", 0), "");
}

TEST_F(Findings, ArePrintedOnceForTheirRows) {
  judge("stream = [{ size = '1MiB', stride = [4, 8, 32, 16] }]", std::vector<PrintedValues>(4));
  ExperimentResult experiment;
  experiment.points = results;
  const std::string text = placed_remarks(experiment, {}).above;
  EXPECT_THAT(text, HasSubstr("note #2-4, for example #3: stream a's stride of 32 bytes"));
  EXPECT_EQ(text.find("wasted"), text.rfind("wasted"));
}

}  // namespace
}  // namespace cacheprobe::test
