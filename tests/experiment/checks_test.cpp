#include "experiment/judge/judge.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// The first expectation of the last point, where each point has these metrics.
CheckedExpectation checked(const std::string& text, const std::vector<Metrics>& metrics) {
  const Plan plan = plan_of(text);
  std::vector<Evidence> evidence(plan.points.size());
  for (std::size_t i = 0; i < evidence.size(); ++i) {
    evidence[i].traffic = TrafficCounter().count(plan.points[i].point);
    evidence[i].audit.accesses.resize(evidence[i].traffic.size());
    evidence[i].measurement.metrics = metrics.at(i);
  }
  return judge_plan(plan, evidence, {Method::counters, "", ""}).back().expectations.at(0);
}

TEST(Ratio, IsHeldToItsBounds) {
  const std::string text =
      "stream = [{ size = 64, policy = ['ld', 'cg'] }]\nexpect = [{ relative_to.a.policy = 'ld', l2_hit_rate = { min = "
      "1.2 } }]";
  const auto ratio = [&](const Metric& base, const Metric& own) {
    return checked(text, {{{{"l2_hit_rate", base}}, {}}, {{{"l2_hit_rate", own}}, {}}});
  };
  EXPECT_EQ(ratio({0.5}, {0.6}).outcome, Outcome::pass);
  EXPECT_EQ(ratio({0.5}, {0.55}).reason,
            "the ratio of l2_hit_rate to that at a.policy = ld is 1.1, expected at least 1.2");
  EXPECT_EQ(ratio({0}, {0.5}).outcome, Outcome::skipped);
  EXPECT_EQ(ratio({0.5, Source::latency, 0.4, 0.6}, {0.65}).outcome, Outcome::skipped);
  EXPECT_EQ(checked(text, {{}, {{{"l2_hit_rate", {1}}}, {}}}).outcome, Outcome::skipped);
}

TEST(StreamMetric, IsItsPhasesWhereItIsAloneInIt) {
  const std::string streams =
      "stream = [{ size = 64 }, { size = 64 }, { size = 64, phase = 2 }, { size = 64, phase = 2, op = 'store' }]\n";
  const Metrics metrics{{{"l1_hit_rate", {0.5}}, {"phase1.l1_hit_rate", {0.25}}, {"phase2.l1_hit_rate", {1}}}, {}};
  EXPECT_EQ(checked(streams + "expect = [{ c.l1_hit_rate = 1 }]", {metrics}).outcome, Outcome::pass);
  EXPECT_EQ(checked(streams + "expect = [{ phase1.l1_hit_rate = 1 }]", {metrics}).outcome, Outcome::fail);
  EXPECT_THAT(checked(streams + "expect = [{ a.l1_hit_rate = 0.25 }]", {metrics}).reason,
              HasSubstr("not give it for a alone"));
}

TEST(OldGpus, GetEfficiencyByTheHalfWarpRule) {
  for (const auto& [offset, efficiency] : {std::pair("0", "100%"), std::pair("16", "80%"), std::pair("32", "80%")}) {
    const std::string text = std::string("target = 'c1060'\nlaunch = { blocks = 'cover', threads = 128 }\n") +
                             "stream = [{ size = '32MiB', type = 'double', offset = " + offset + " }]\n" +
                             "expect = [{ load_efficiency = '" + efficiency + "' }]";
    EXPECT_EQ(checked(text, {{}}).outcome, Outcome::pass) << offset;
  }
}

}  // namespace
}  // namespace cacheprobe::test
