#include "results/compare/compare.h"

#include "gpu.h"
#include "results/made_up.h"
#include "results/report/json.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

class Compare : public testing::Test, protected Scratch {
 protected:
  Compare() {
    old().metrics.values["time_us"] = {100, Source::timer, 98, 140, 1};
    after = before;
  }
  PointResult& old() { return before.experiments[0].points[0]; }
  PointResult& now() { return after.experiments[0].points[0]; }
  Drift with(const std::string& metric, const Metric& value) {
    now() = old();
    now().metrics.values[metric] = value;
    return worst();
  }
  [[nodiscard]] std::string text() const { return compare_results(before, after, 0.05, false).text; }
  [[nodiscard]] Drift worst() const { return compare_results(before, after, 0.05, false).worst; }

  RunResult before = made_up_run();
  RunResult after;
};

TEST_F(Compare, TellsAChangeFromNoise) {
  EXPECT_EQ(worst(), Drift::noise);
  EXPECT_EQ(with("time_us", {110, Source::timer, {}, {}, 1}), Drift::noise);
  EXPECT_EQ(with("time_us", {113, Source::timer, {}, {}, 1}), Drift::worse);
  EXPECT_EQ(with("time_us", {113, Source::timer, {}, {}, 4}), Drift::noise);
  EXPECT_EQ(with("time_us", {80, Source::timer}), Drift::better);
  EXPECT_EQ(with("l2_hit_rate", {0.93, Source::counter}), Drift::noise);
  EXPECT_EQ(with("l2_hit_rate", {0.92, Source::counter}), Drift::worse);
  EXPECT_EQ(with("l2_hit_rate", {0.8, Source::latency, 0.7, 0.95}), Drift::noise);
  EXPECT_EQ(with("l2_hit_rate", {0.5, Source::model}), Drift::worse);
  std::swap(before, after);
  EXPECT_EQ(worst(), Drift::unchecked);
}

// The figures are from an H100: reruns of configs/working-set.toml, and offsets of benchmarks/placement.toml.
TEST_F(Compare, CannotJudgeAModestChangeAtTheEdgeOfL2) {
  constexpr double mebibyte = 1024 * 1024;
  before.experiments[0].target.l2_bytes = 50U << 20U;
  const auto drift = [&](double size, const std::array<double, 3>& first, const std::array<double, 3>& second) {
    for (const auto& [point, figures] : {std::pair(&old(), first), std::pair(&now(), second)}) {
      point->params[1].second = static_cast<std::uint64_t>(size * mebibyte);
      point->metrics.values["l2_hit_rate"] = {figures[0], Source::counter};
      point->metrics.values["dram_read_bytes"] = {figures[1] * mebibyte, Source::counter};
      point->metrics.values["time_us"] = {figures[2], Source::timer};
    }
    return worst();
  };
  EXPECT_EQ(drift(37.5, {0.9494, 15.17, 41.1}, {0.9396, 18.12, 41.0}), Drift::unchecked);
  EXPECT_EQ(drift(50, {0.3467, 261.3, 97.3}, {0.2167, 313.3, 109.8}), Drift::unchecked);
  EXPECT_EQ(drift(62.5, {0.9987, 0.2, 16.1}, {0.9549, 5.6, 16.4}), Drift::unchecked);
  EXPECT_EQ(drift(43.75, {0.282, 251.4, 89.3}, {0.3137, 240.2, 99.9}), Drift::unchecked);

  // These are made up: the same change away from the edge, a collapse, and more than placement explains.
  EXPECT_EQ(drift(100, {0.3467, 261.3, 97.3}, {0.2167, 313.3, 109.8}), Drift::worse);
  EXPECT_EQ(drift(37.5, {0.9494, 15.17, 41.1}, {0.1, 270, 90}), Drift::worse);
  EXPECT_EQ(drift(30, {1, 0, 40}, {1, 0, 50}), Drift::worse);
  EXPECT_EQ(drift(30, {1, 0, 40}, {0.999, 0, 48}), Drift::worse);
  EXPECT_EQ(drift(50, {0.3467, 261.3, 97.3}, {0.2167, 313.3, 200}), Drift::worse);
  EXPECT_EQ(drift(50, {0.3467, 261.3, 97.3}, {0.3467, 261.3, 125}), Drift::worse);
  EXPECT_EQ(drift(50, {0.3467, 261.3, 97.3}, {0.3467, 400, 97.3}), Drift::worse);
  EXPECT_EQ(drift(37.5, {0.9494, 15.17, 41.1}, {0.75, 75, 45}), Drift::worse);

  // In two waves of blocks, 100 MiB is at the edge too, which only the finding tells.
  EXPECT_EQ(drift(100, {0.5331, 373.5, 240.2}, {0.2017, 638.6, 258.2}), Drift::worse);
  now().findings.push_back({"placement_matters", ""});
  EXPECT_EQ(worst(), Drift::unchecked);
}

TEST_F(Compare, KnowsNoEdgeWhereL2sSizeIsUnknown) {
  before.experiments[0].target.l2_bytes = 0;
  old().metrics.values["l2_hit_rate"] = {0.85, Source::counter};
  now().metrics.values["l2_hit_rate"] = {0.52, Source::counter};
  EXPECT_EQ(worst(), Drift::worse);
}

TEST_F(Compare, KeepsAChangeOnOneLineWhereALabelIsLong) {
  old().params[0].second = now().params[0].second = "nc.L1::no_allocate.L2::evict_first.L2::128B";
  now().metrics.values["l2_hit_rate"].value = 0.5;
  now().audit.accesses[0].sass = "LDG.E.NA.LTC128B.CONSTANT";
  EXPECT_THAT(text(), testing::AllOf(testing::ContainsRegex("l2_hit_rate[^\n]*worse"), HasSubstr("#1 a.policy=nc.L1")));
}

TEST_F(Compare, RefusesAToleranceThatIsNoNumber) {
  const std::string result = file("r.json", json_report(before));
  EXPECT_EQ(cacheprobe({"compare", result, result, "--tolerance", "nan"}).exit_code, 2);
  EXPECT_EQ(cacheprobe({"compare", result, result, "--tolerance", "2.5"}).exit_code, 0);
}

TEST_F(Compare, HoldsDramReadsAndEfficiencyToo) {
  old().metrics.values["dram_read_bytes"] = {1e6, Source::counter};
  old().metrics.values["load_efficiency"] = {1, Source::plan};
  EXPECT_EQ(with("dram_read_bytes", {1.2e6, Source::counter}), Drift::noise);
  EXPECT_EQ(with("dram_read_bytes", {2e6, Source::counter}), Drift::worse);
  EXPECT_EQ(with("load_efficiency", {0.8, Source::plan}), Drift::worse);
  old().metrics.values["l2_read_sectors"] = {200e6 / 32, Source::counter};
  EXPECT_EQ(with("dram_read_bytes", {4e6, Source::counter}), Drift::noise) << "under a point of L2's hits";
  EXPECT_EQ(with("dram_read_bytes", {6e6, Source::counter}), Drift::worse);
}

TEST_F(Compare, NeverCallsWhatWasNotComparedTheSame) {
  old().metrics = now().metrics = {};
  EXPECT_EQ(worst(), Drift::unchecked);
  before = after = made_up_run();
  old().status = now().status = Status::error;
  EXPECT_EQ(worst(), Drift::unchecked);
  before = after = made_up_run();
  now().status = Status::fail;
  EXPECT_EQ(worst(), Drift::worse);
  now().status = Status::skipped;
  old().method = Method::audit_only;
  EXPECT_EQ(worst(), Drift::unchecked);
}

TEST_F(Compare, TakesHitsThatMovedUpToL1ForAGain) {
  now().metrics.values["l1_hit_rate"].value = 0.9375;
  now().metrics.values["l2_hit_rate"].value = 0;
  EXPECT_EQ(worst(), Drift::better);
}

TEST_F(Compare, ShowsNewSassAndFailsOnAWorseVerdict) {
  now().audit.accesses[0].sass = "LDG.E.NEW";
  EXPECT_THAT(text(), testing::ContainsRegex("LDG.E.STRONG.GPU +LDG.E.NEW +changed"));
  now().audit.verdict = Verdict::modifier_lost;
  EXPECT_EQ(worst(), Drift::worse);
}

TEST_F(Compare, FailsWhereABinaryHasLostAPolicy) {
  before.kind = after.kind = ResultKind::code;
  old().audit.accesses[0].facts = {"load", "global", 4, "cg", {"cg"}};
  now().audit.accesses[0] = {
      "ld.global.b32", "LDG.E", Verdict::ok, "", 0, "", AccessFacts{"load", "global", 4, "default", {"default"}}};
  EXPECT_EQ(worst(), Drift::worse);
}

TEST_F(Compare, MatchesByParametersOrBySizesThatFollowTheGpu) {
  std::reverse(after.experiments[0].points.begin(), after.experiments[0].points.end());
  EXPECT_EQ(worst(), Drift::noise);
  for (PointResult& point : after.experiments[0].points) point.params[1].second = std::uint64_t{4096};
  EXPECT_THAT(input_error([&] { return worst(); }), HasSubstr("no point"));
  after.experiments[0].target.name = "Another GPU";
  std::reverse(after.experiments[0].points.begin(), after.experiments[0].points.end());
  EXPECT_THAT(input_error([&] { return worst(); }), HasSubstr("no point"));
  after.experiments[0].target.l2_bytes /= 4;
  EXPECT_EQ(worst(), Drift::noise);
}

TEST_F(Compare, ExitsWith1OnARegressionAndWithStrictOnWhatWasNotCompared) {
  const auto exit_with = [&](const char* option) {
    return cacheprobe({"compare", file("old.json", json_report(before)), file("new.json", json_report(after)), option})
        .exit_code;
  };
  after.experiments[0].points.pop_back();
  before.experiments[0].points.back().status = Status::error;
  EXPECT_EQ(exit_with("--tolerance=5"), 0);
  EXPECT_EQ(exit_with("--strict"), 1);
  now().metrics.values["time_us"].value = 120;
  EXPECT_EQ(exit_with("--tolerance=5"), 1);
  EXPECT_EQ(exit_with("--tolerance=20"), 0);
}

TEST_F(Compare, FailsOnANewPointThatFailsAndOnACheckedPointThatIsGone) {
  before.experiments[0].points.pop_back();
  for (const Status status : {Status::fail, Status::error, Status::pass}) {
    after.experiments[0].points[1].status = status;
    EXPECT_EQ(worst(), status == Status::pass ? Drift::changed : Drift::worse);
  }
  std::swap(before, after);
  EXPECT_EQ(worst(), Drift::worse);
}

TEST_F(Compare, FailsOnEachKindOfLostCheckThoughTheStatusStays) {
  old().status = Status::skipped;
  const std::vector<std::function<void()>> losses{[&] { now().audit.verdict = Verdict::unchecked; },
                                                  [&] { now().cross_checks[1].outcome = Outcome::skipped; },
                                                  [&] { now().cross_checks[1].outcome = Outcome::not_applicable; },
                                                  [&] { now().cross_checks.clear(); },
                                                  [&] { now().expectations[0].outcome = Outcome::skipped; },
                                                  [&] { now().expectations.clear(); },
                                                  [&] { now().metrics.values.erase("l2_hit_rate"); }};
  for (const std::function<void()>& lose : losses) {
    now() = old();
    lose();
    EXPECT_EQ(worst(), Drift::worse);
    EXPECT_THAT(text(), HasSubstr("no longer checked"));
  }
}

TEST_F(Compare, SeesNoLossInACheckThatCannotExist) {
  old().cross_checks[1].outcome = old().expectations[0].outcome = Outcome::skipped;
  old().status = Status::skipped;
  now().cross_checks[1].outcome = now().expectations[0].outcome = Outcome::not_applicable;
  EXPECT_EQ(worst(), Drift::changed);
  old().metrics.values["l1_hit_rate"].value = now().metrics.values["l1_hit_rate"].value = 0.999;
  now().metrics.values.erase("l2_hit_rate");
  EXPECT_EQ(worst(), Drift::unchecked);
}

TEST_F(Compare, FailsOnOneMoreFailureInAPointThatFailedAlready) {
  old().status = Status::fail;
  old().audit.verdict = Verdict::removed;
  old().audit.accesses.push_back({"st", "", Verdict::removed, ""});
  now() = old();
  EXPECT_EQ(worst(), Drift::noise);
  now().audit.accesses[0].verdict = Verdict::modifier_lost;
  EXPECT_EQ(worst(), Drift::worse);
  now() = old();
  now().expectations[0].outcome = Outcome::fail;
  EXPECT_EQ(worst(), Drift::worse);
}

TEST_F(Compare, PairsPointsThatFillTheGpuWithOtherBlocks) {
  const auto launch = [](PointResult point, std::uint64_t blocks, const std::string& fills, double l2_hit_rate) {
    point.params.insert(point.params.end(), {{"launch.blocks", blocks},
                                             {"launch.carveout", blocks / 100},
                                             {"a.step_stride", 1024 * blocks},
                                             {"a.accesses", blocks}});
    if (!fills.empty()) point.params.emplace_back("launch.fills", fills);
    point.metrics.values["l2_hit_rate"].value = l2_hit_rate;
    return point;
  };
  const PointResult plain = old();
  before.experiments[0].points = {launch(plain, 1056, "", 0.9), launch(plain, 792, "", 0.5)};
  after.experiments[0].points = {launch(plain, 792, "true", 0.9), launch(plain, 792, "false", 0.5)};
  EXPECT_THAT(text(), testing::AllOf(testing::ContainsRegex("launch.blocks +1056 +792"),
                                     HasSubstr("1 the same within noise, 1 changed")));
  now().metrics.values["l2_hit_rate"].value = 0;
  EXPECT_EQ(worst(), Drift::worse);
  old().findings.push_back({"runs_in_waves", ""});
  EXPECT_EQ(worst(), Drift::changed);
  EXPECT_THAT(text(), HasSubstr("old ran in waves"));
  now() = launch(plain, 660, "false", 0.9);
  EXPECT_THAT(text(), HasSubstr("missing"));
}

using GpuCompare = GpuTest;

TEST_F(GpuCompare, FindsNoRegressionInARerun) {
  const std::vector<Config> configs{load_config(source_file("configs/policies.toml")),
                                    load_config(source_file("configs/working-set.toml")),
                                    load_config(source_file("configs/stride.toml"))};
  const Comparison comparison =
      compare_results(run_of(configs, Counters::automatic), run_of(configs, Counters::automatic), 0.05, false);
  EXPECT_LT(comparison.worst, Drift::worse) << comparison.text;
}

}  // namespace
}  // namespace cacheprobe::test
