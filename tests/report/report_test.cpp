#include <nlohmann/json.hpp>
#include <sstream>

#include "helpers.h"
#include "report/json.h"
#include "report/progress.h"
#include "report/table.h"
#include "report/terminal.h"
#include "support/files.h"
#include "support/text.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;
using testing::Not;

RunResult made_up_run() {
  PointResult good;
  good.params = {{"a.policy", "cg"}, {"a.size", std::uint64_t{16384}}};
  good.audit = {Verdict::ok, "", {{"ld.global.cg.u32", "LDG.E.STRONG.GPU", Verdict::ok, "", 4}}};
  good.witnesses = {{"counters", Outcome::pass, ""}, {"checksum", Outcome::pass, ""}};
  good.metrics.values = {{"l1_hit_rate", {0, Source::counter}},
                         {"l2_hit_rate", {0.9375, Source::counter}},
                         {"l2_read_sectors", {8192, Source::counter}},
                         {"bandwidth_gbs", {19.5, Source::timer, 19.25, 19.75, 0.125}}};
  good.expectations = {{{"l1_hit_rate", {}, 0.01, {}, {"demo.toml", 9}}, Outcome::pass, ""}};
  good.status = Status::pass;

  PointResult bad = good;
  bad.params[0].second = "ca";
  bad.audit.accesses[0] = {"ld.global.ca.u32", "LDG.E.STRONG.SM", Verdict::ok, "", 4};
  bad.metrics.values["l1_hit_rate"] = {0.5, Source::counter, 0.3, 0.7, 0.08};
  bad.metrics.values.erase("l2_hit_rate");
  bad.metrics.absent["l2_hit_rate"] = "no load reached L2";
  bad.findings = {{"counts_vary", "it varies"}};
  bad.expectations[0].outcome = Outcome::fail;
  bad.expectations[0].reason = "too high";
  bad.status = Status::fail;
  bad.reasons = {"too high"};

  RunResult run;
  run.conditions.cuda_version = "13.0";
  run.experiments = {{"demo",
                      "Why?",
                      "# text",
                      {"Some GPU", 90, 132, 2048, 32, 262144, 62914560},
                      {"a"},
                      {"a.policy"},
                      {},
                      {good, bad}}};
  return run;
}

TEST(Terminal, ShowsTheAxesThatVaryAndWhyARowDidNotPass) {
  EXPECT_EQ(terminal_report(made_up_run(), false), R"(Some GPU (sm_90), CUDA 13.0: hit rates from hardware counters.

demo: Why?

#  policy  SASS              audit  L1 hit  L2 hit  GB/s  met  status
1  cg      LDG.E.STRONG.GPU  ok      0.00%  93.75%  19.5  1/1  pass
2  ca      LDG.E.STRONG.SM   ok      50±8%       -  19.5  0/1  fail

  fail #2: too high
  note #2: it varies
  no l2_hit_rate #2: no load reached L2

2 points: 1 pass, 1 fail
)");
  EXPECT_THAT(terminal_report(made_up_run(), true), HasSubstr("\x1b[31mfail\x1b[0m"));
}

TEST(Terminal, PassesOnNoControlCharacterOfAConfig) {
  RunResult run = made_up_run();
  run.experiments[0].description = "\x1b[2J";
  run.experiments[0].points[0].params[0].second = "\x1b[2J";
  EXPECT_THAT(terminal_report(run, false), Not(HasSubstr("\x1b")));
}

TEST(Table, DropsWhatIsDispensableAndThenGoesOnBelow) {
  const auto column = [](char letter, int dispensable) {
    return Column{{letter}, {{std::string(40, letter)}}, false, dispensable};
  };
  const std::string text =
      render_table({{"#", {{"1"}}}, column('a', 0), column('b', 1), column('c', 0), column('d', 0)}, false);
  EXPECT_THAT(text, Not(HasSubstr("b")));
  EXPECT_THAT(text, HasSubstr("\n\n#  d\n1  dddd"));
  for (const std::string& line : split(text, '\n')) EXPECT_LE(line.size(), page_width);
}

// The sample is never edited: whatever it holds, later results must hold too.
TEST(Json, KeepsEveryKeyAndValueOfSchema1) {
  using Json = nlohmann::json;
  const Json written = Json::parse(json_report(made_up_run())).flatten();
  Json sample = Json::parse(read_file(source_file("tests/data/formats/result-1.json"))).flatten();
  sample["/tool/version"] = CACHEPROBE_VERSION;
  ASSERT_GT(sample.size(), 60U);
  for (const auto& [pointer, value] : sample.items())
    EXPECT_EQ(written.value(pointer, Json("(missing)")), value) << pointer;
  EXPECT_FALSE(written.contains("/experiments/0/points/1/metrics/l2_hit_rate/value"));
}

TEST(Progress, IsSilentOnAShortRunAndSparingInALog) {
  using std::chrono::seconds;
  const auto start = ProgressLine::Clock::now();
  std::ostringstream log;
  std::ostringstream terminal;
  {
    ProgressLine to_log(log, false, start);
    ProgressLine to_terminal(terminal, true, start);
    for (const int second : {0, 2, 11, 12})
      to_log.update("timing", static_cast<std::size_t>(second), 20, start + seconds(second));
    for (const int second : {0, 2})
      to_terminal.update("timing", static_cast<std::size_t>(second), 20, start + seconds(second));
  }
  EXPECT_EQ(log.str(), "timing: 11 of 20\n");
  EXPECT_EQ(terminal.str(), "\r\x1b[Ktiming: 2 of 20\r\x1b[K");
}

}  // namespace
}  // namespace cacheprobe::test
