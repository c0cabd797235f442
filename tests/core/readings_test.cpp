#include "core/result/readings.h"

#include <cmath>

#include "helpers.h"

namespace cacheprobe::test {
namespace {

using namespace counters;
using testing::HasSubstr;

Series steady(double whole, double baseline = 0) { return {{whole, whole, whole}, {baseline, baseline, baseline}}; }

// 8,192 sectors that all miss L1, with 512 from DRAM, under some background traffic.
Readings made_up() {
  return {{{l1_sectors, steady(8192)},
           {l1_hits, steady(0)},
           {l2_near_hits, steady(7020, 20)},
           {l2_far_hits, steady(780, 100)},
           {dram_reads, steady(812, 300)},
           {dram_writes, steady(0, 8)}},
          {{l2_sectors, steady(8212, 20)}, {load_requests, steady(2048)}},
          {},
          {},
          {}};
}

TEST(Readings, CountFarHitsAndTakeOffTheBackground) {
  const Metrics metrics = counter_metrics(made_up(), {});
  EXPECT_EQ(metrics.values.at("l2_read_sectors").value, 8192);
  EXPECT_EQ(metrics.values.at("l2_hit_rate").value, 0.9375);
  EXPECT_EQ(metrics.values.at("l2_hit_rate").min, std::nullopt);
  EXPECT_EQ(metrics.values.at("dram_read_bytes").value, 16384);
  EXPECT_EQ(metrics.values.at("dram_write_bytes").value, 0);
  EXPECT_FALSE(l1_hits_vary(made_up()));
  EXPECT_FALSE(l2_hits_vary(made_up()));
}

TEST(Readings, ReportWhatAnUnsteadyBackgroundLeavesUncertain) {
  Readings readings = made_up();
  readings.hits[l2_far_hits].baseline = {20, 100, 180};
  EXPECT_TRUE(l2_hits_vary(readings));
  EXPECT_DOUBLE_EQ(counter_metrics(readings, {}).values.at("l2_hit_rate").uncertainty, 40.0 / 8192);
}

TEST(Readings, PairHitsWithTheirOwnLaunchAtTheEdgeOfL1) {
  Readings readings = made_up();
  readings.hits[l1_hits].whole = {1000, 4000, 7000};
  readings.totals[l2_sectors] = steady(1200);
  readings.hits[l2_near_hits] = {{6000, 3000, 0}, {0, 0, 0}};
  readings.flow = {{l1_sectors, steady(8192)},
                   {l1_hits, {{192, 6192, 7192}, {0, 0, 0}}},
                   {l2_sectors, {{8000, 2000, 1000}, {0, 0, 0}}}};
  EXPECT_TRUE(l1_hits_vary(readings));
  const Metric rate = counter_metrics(readings, {}).values.at("l2_hit_rate");
  EXPECT_DOUBLE_EQ(*rate.max, 1 - 512.0 / 7192);
  EXPECT_DOUBLE_EQ(rate.value, 1 - 512.0 / 4192);
  EXPECT_DOUBLE_EQ(*rate.min, 1 - 512.0 / 1192);
}

TEST(Readings, CountOnlyTheFarHitsThatWereAskedFor) {
  // Half of the loads hit in the far partition and half go to DRAM, and each fetches two sectors.
  Readings readings = made_up();
  readings.hits[l2_near_hits] = steady(0);
  readings.hits[l2_far_hits] = steady(8192);
  readings.hits[dram_reads] = steady(8192);
  EXPECT_EQ(counter_metrics(readings, {}).values.at("l2_hit_rate").value, 0.5);
  EXPECT_EQ(counter_metrics(readings, {}).values.at("l2_hit_rate").uncertainty, 0);
  readings.hits[dram_reads] = steady(32768);
  EXPECT_EQ(counter_metrics(readings, {}).values.at("l2_hit_rate").uncertainty, 0.5);
}

// Of 8,192 sectors in L2, by another launch.
Metrics with_l2_hits(double hits, double dram_sectors, double l1_hit_sectors = 0) {
  Readings readings = made_up();
  readings.hits[l1_hits] = steady(l1_hit_sectors);
  readings.hits[l2_near_hits] = steady(hits);
  readings.hits[l2_far_hits] = steady(0);
  readings.hits[dram_reads] = steady(dram_sectors);
  return counter_metrics(readings, {});
}

TEST(Readings, GiveTheIntervalThatDisagreeingLaunchesAllow) {
  const Metric all_hit = with_l2_hits(8320, 0).values.at("l2_hit_rate");
  EXPECT_EQ(all_hit.value, 1);
  EXPECT_EQ(all_hit.max, 1);
  EXPECT_EQ(all_hit.min, 1 - 128.0 / 8192);
  EXPECT_EQ(all_hit.uncertainty, 128.0 / 8192);

  const Metric some_missed = with_l2_hits(8320, 400).values.at("l2_hit_rate");
  EXPECT_EQ(some_missed.min, 8320.0 / 8720);
  EXPECT_LT(some_missed.value, 1);

  const Metric too_many_sectors = with_l2_hits(8128, 0, 16).values.at("l2_hit_rate");
  EXPECT_EQ(too_many_sectors.min, 8128.0 / 8192);
  EXPECT_EQ(too_many_sectors.max, 1) << "DRAM served no miss";
}

TEST(Readings, GiveNoRateWhereTheExcessIsTooLargeForNoise) {
  const Metrics metrics = with_l2_hits(9000, 0);
  EXPECT_EQ(metrics.find("l2_hit_rate"), nullptr);
  EXPECT_THAT(metrics.absent.at("l2_hit_rate"), HasSubstr("9,000 hits of 8,192 sectors"));
}

TEST(Readings, KeepEveryRepeatOfAnL1RateWithinOne) {
  Readings readings = made_up();
  readings.hits[l1_hits] = {{8190, 8192, 8200}, {0, 0, 0}};
  EXPECT_EQ(counter_metrics(readings, {}).values.at("l1_hit_rate").max, 1);
}

TEST(Readings, LeaveOutWhatCouldNotBeHad) {
  Readings readings = made_up();
  readings.hits = {{l1_sectors, steady(8192)}, {l1_hits, steady(8192)}, {l2_near_hits, steady(20, 20)}};
  readings.totals[l2_sectors] = steady(20, 20);
  readings.further = {{"a__b.pct", steady(5)}, {"a__b.sum", steady(5, 2)}};
  const Metrics metrics = counter_metrics(readings, {.after_other_passes = true});
  EXPECT_THAT(metrics.absent.at("l2_hit_rate"), HasSubstr("no load reached L2"));
  EXPECT_THAT(metrics.absent.at("dram_read_bytes"), HasSubstr("no DRAM counters"));
  EXPECT_THAT(metrics.absent.at("a__b.pct"), HasSubstr("warm-up"));
  EXPECT_EQ(metrics.values.at("a__b.sum").value, 3);
  EXPECT_EQ(metrics.find("l2_hit_rate"), nullptr);
}

TEST(Readings, TreatALostRangeAsAnError) {
  Readings readings = made_up();
  readings.hits[l1_hits].whole[1] = std::nan("");
  EXPECT_THROW(static_cast<void>(counter_metrics(readings, {})), std::runtime_error);
}

}  // namespace
}  // namespace cacheprobe::test
