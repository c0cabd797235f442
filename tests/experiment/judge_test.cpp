#include "experiment/judge/judge.h"

#include "core/result/readings.h"
#include "core/target/catalogue.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The first example, with every check in agreement until a test says otherwise.
class Judge : public testing::Test {
 protected:
  Judge() {
    evidence.audit = {Verdict::ok, "", {{"ld.global.u32", "LDG.E", Verdict::ok, "", 4}}};
    evidence.traffic = {{2048, 8192, 262144, 262144}};
    evidence.gpu_checksum = evidence.host_checksum = 7;
    count("load_instructions", 2048);
    count("l1_sectors", 8192);
    count("l1_hit_rate", 0.9375);
  }

  Metric& count(const char* name, double value) {
    return evidence.measurement.metrics.values[name] = {value, Source::counter};
  }

  [[nodiscard]] PointResult judged(const std::string& expect = "") const {
    const Config config = config_of("launch = { blocks = 1, passes = 16 }\nstream = [{ size = 16384 }]\n" +
                                    (expect.empty() ? "" : "[[expect]]\n" + expect));
    return judge_plan(make_plan(config, reference_target(arch)), {evidence}, {method, cause, ""}).at(0);
  }

  [[nodiscard]] std::vector<std::string> finding_ids() const {
    std::vector<std::string> ids;
    for (const Finding& finding : judged().findings) ids.push_back(finding.id);
    return ids;
  }

  [[nodiscard]] int exit_code_with(const std::string& expect) const {
    RunResult run;
    run.experiments.emplace_back().points.push_back(judged(expect));
    return exit_code(run, false);
  }

  Evidence evidence;
  Method method = Method::counters;
  std::string cause;  // Of a method that the user did not choose.
  int arch = 90;
};

TEST_F(Judge, PassesWhenAllAgree) {
  EXPECT_EQ(judged("l1_hit_rate = '93.75%'\na.l1_sectors = { min = 8192 }\nsass = 'ok'").status, Status::pass);
  EXPECT_THAT(finding_ids(), ElementsAre());
}

TEST_F(Judge, FailsAnExpectationWithItsValueAndLine) {
  EXPECT_THAT(judged("l1_hit_rate = { max = 0.9 }").reasons,
              ElementsAre("l1_hit_rate is 93.75%, expected at most 90% (test.toml:4)"));
  EXPECT_EQ(judged("l1_hit_rate = { min = 0.9376 }").status, Status::fail);
  EXPECT_EQ(judged("sass = 'removed'").status, Status::fail);
}

TEST_F(Judge, SkipsAnExpectationOnAnAbsentMetric) {
  const PointResult result = judged("latency_cycles = { min = 0 }");
  EXPECT_EQ(result.expectations.at(0).outcome, Outcome::skipped);
  EXPECT_EQ(result.status, Status::skipped);
}

TEST_F(Judge, FailsWhenTheCountersDisagreeInAnyRepeat) {
  count("l1_sectors", 8192).max = 8193;
  EXPECT_EQ(judged().status, Status::fail);
  EXPECT_THAT(judged().reasons, ElementsAre(HasSubstr("8,193 where the plan has 8,192")));
}

TEST_F(Judge, FailsWhenTheChecksumDisagrees) {
  evidence.host_checksum = 8;
  EXPECT_EQ(judged().status, Status::fail);
  EXPECT_EQ(judged("sass = 'ok'").status, Status::fail);
}

TEST_F(Judge, ExcusesABadVerdictAndItsCrossChecksOnlyWhenItIsNamed) {
  evidence.audit.verdict = Verdict::removed;
  count("load_instructions", 0);
  EXPECT_EQ(judged().status, Status::fail);
  EXPECT_EQ(judged("sass = 'guarded'").status, Status::fail);
  EXPECT_EQ(judged("sass = 'removed'").status, Status::pass);
  EXPECT_EQ(judged("sass = 'removed'\nload_instructions = 2048").status, Status::fail);
}

TEST_F(Judge, NeverPassesWhatWasNotChecked) {
  evidence.audit.verdict = Verdict::unchecked;
  EXPECT_EQ(judged("sass = 'ok'").status, Status::skipped);
  evidence.audit.verdict = Verdict::ok;
  evidence.measurement.metrics = {};
  method = Method::timing_only;
  const PointResult result = judged("l1_sectors = 8192");
  EXPECT_EQ(result.status, Status::skipped);
  EXPECT_EQ(result.metrics.values.at("l1_sectors").source, Source::plan);
  EXPECT_EQ(result.metrics.find("l1_hit_rate"), nullptr);
}

TEST_F(Judge, DecidesByLatencyOnlyWhereAllOfTheBoundsAgree) {
  method = Method::latency;
  evidence.measurement.metrics = {};
  evidence.probe.metrics.values["l1_hit_rate"] = {0.5, Source::latency, 0.2, 0.8};
  EXPECT_EQ(judged("l1_hit_rate = { min = 0.1, max = 0.9 }").status, Status::pass);
  EXPECT_EQ(judged("l1_hit_rate = { min = 0.4 }").status, Status::skipped);
  EXPECT_EQ(judged("l1_hit_rate = { max = 0.4 }").status, Status::skipped);
  EXPECT_EQ(judged("l1_hit_rate = { min = 0.9 }").status, Status::fail);
  evidence.probe.disagreement = "other sectors";
  EXPECT_EQ(judged().status, Status::fail);
}

TEST_F(Judge, CallsWhatTheModelSaysAPrediction) {
  evidence.prediction = Prediction{{{8192, 4096, 4096, 1024}}, "it was sampled"};
  const PointResult beside = judged("l1_hit_rate = 0.9375");
  EXPECT_EQ(beside.status, Status::pass);
  EXPECT_EQ(beside.prediction.values.at("l1_hit_rate").value, 0.5);

  method = Method::model;
  evidence.measurement = {};
  EXPECT_EQ(judged("l1_hit_rate = 0.5\na.l2_hit_rate = 0.25").status, Status::predicted);
  EXPECT_EQ(judged("l1_hit_rate = 0.9375").status, Status::fail);
  EXPECT_THAT(finding_ids(), ElementsAre("model_sampled"));
}

TEST_F(Judge, SaysWhereTheModelHasNarrowedARange) {
  method = Method::latency;
  EXPECT_FALSE(judged().has_finding("model_narrowed"));
  evidence.probe.narrowed_by_model = true;
  EXPECT_TRUE(judged().has_finding("model_narrowed"));
}

TEST_F(Judge, ATimeIsNotApplicableOnlyWherePredictionsWereAskedFor) {
  method = Method::model;
  evidence.measurement = {};
  evidence.prediction = Prediction{{{8192, 8192, 0, 0}}, ""};
  const std::string timed = "time_us = { min = 0 }";
  EXPECT_EQ(judged(timed).expectations.at(0).outcome, Outcome::not_applicable);
  EXPECT_EQ(judged(timed).status, Status::predicted);
  EXPECT_EQ(exit_code_with(timed), 0);
  EXPECT_EQ(exit_code_with("l2_hit_rate = 1"), 1) << "no load reaches L2, and a GPU would not change that";
  cause = "there is no GPU";
  EXPECT_EQ(judged(timed).status, Status::skipped);
  EXPECT_EQ(exit_code_with(timed), 3);
  EXPECT_EQ(exit_code_with("l1_hit_rate = 1"), 0);
}

TEST_F(Judge, AnUndecidedExpectationIsTheMachinesLackOnlyWhereCountersWereRefused) {
  method = Method::latency;
  evidence.measurement.metrics = {};
  evidence.probe.metrics.values["l1_hit_rate"] = {0.5, Source::latency, 0.2, 0.8};
  for (const char* undecided : {"l1_hit_rate = { min = 0.4 }", "dram_read_bytes = { max = 1 }"}) {
    cause = "";
    EXPECT_EQ(exit_code_with(undecided), 1) << undecided;
    cause = "counters are refused";
    EXPECT_EQ(exit_code_with(undecided), 3) << undecided;
  }
  EXPECT_EQ(exit_code_with("latency_cycles = { min = 0 }"), 1) << "only a chase has one";
  EXPECT_EQ(exit_code_with(""), 0);
}

TEST_F(Judge, AnExpectationIsNotDecidedBesideAnotherProcess) {
  evidence.measurement.shared = true;
  EXPECT_EQ(exit_code_with(""), 0);
  EXPECT_EQ(exit_code_with("l1_hit_rate = 0.9375"), 1);
}

TEST_F(Judge, AnAuditThatWasNotMadeCountsWhereItWasAskedForOrItsToolIsMissing) {
  evidence.audit.verdict = Verdict::unchecked;
  EXPECT_EQ(exit_code_with(""), 0);
  EXPECT_EQ(exit_code_with("sass = 'ok'"), 1);
  method = Method::audit_only;
  EXPECT_EQ(exit_code_with(""), 1);
  EXPECT_EQ(exit_code_with("sass = 'unchecked'"), 0);
  method = Method::counters;
  evidence.lack = Lack::disassembler;
  EXPECT_EQ(exit_code_with(""), 3);
}

TEST(Checksum, IsNotApplicableToAKernelThatRewritesItsBuffer) {
  const Plan plan = plan_of("stream = [{ size = 4096 }, { buffer = 'a', op = 'store' }]");
  Evidence evidence;
  evidence.audit = {Verdict::ok, "", {{"", "", Verdict::ok, "", 4}, {"", "", Verdict::ok, "", 4}}};
  evidence.traffic = TrafficCounter().count(plan.points[0].point);
  evidence.measurement.metrics.values["l1_sectors"] = {128, Source::counter};
  const PointResult result = judge_plan(plan, {evidence}, {Method::counters, "", ""}).at(0);
  EXPECT_EQ(result.cross_checks.at(1).outcome, Outcome::not_applicable);
  EXPECT_EQ(result.status, Status::pass);
}

TEST_F(Judge, ReportsAFailedMeasurementAsAnError) {
  evidence.measurement.error = "out of memory";
  EXPECT_EQ(judged().status, Status::error);
}

TEST_F(Judge, PointsOutWhatCouldMislead) {
  arch = 75;
  evidence.audit.accesses[0].in_flight = 2;
  evidence.measurement.metrics.absent["l2_hit_rate"] = impossible_rate_reason;
  count("l1_hit_rate", 0.5) = {0.5, Source::counter, 0.3, 0.7, 0.1};
  EXPECT_THAT(finding_ids(), ElementsAre("cold_became_full", "in_flight_reduced", "counts_vary", "impossible_rate"));
}

TEST(ExitCode, IsOneForAFailureAndWithStrictForAllButAPass) {
  const auto code = [](Status status, bool strict) {
    RunResult run;
    run.experiments.emplace_back().points.emplace_back().status = status;
    return exit_code(run, strict);
  };
  EXPECT_EQ(code(Status::pass, true), 0);
  for (const Status status : {Status::predicted, Status::skipped, Status::unsupported}) {
    EXPECT_EQ(code(status, false), 0);
    EXPECT_EQ(code(status, true), 1);
  }
  EXPECT_EQ(code(Status::fail, false), 1);
  EXPECT_EQ(code(Status::error, false), 1);
}

TEST(ExitCode, IsOneWhereEveryExpectationIsOfAnUnsupportedPoint) {
  RunResult run;
  std::vector<PointResult>& points = run.experiments.emplace_back().points;
  points.emplace_back().status = Status::unsupported;
  points[0].expectations.emplace_back().outcome = Outcome::not_applicable;
  EXPECT_EQ(exit_code(run, false), 1);
  points.emplace_back().status = Status::pass;
  EXPECT_EQ(exit_code(run, false), 1);
  points[1].expectations.emplace_back().outcome = Outcome::pass;
  EXPECT_EQ(exit_code(run, false), 0);
}

}  // namespace
}  // namespace cacheprobe::test
