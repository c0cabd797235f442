// How a report fits a screen, and what it puts first.
#include "results/report/terminal.h"

#include "results/report/program_kernels.h"

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "helpers.h"
#include "results/made_up.h"
#include "results/report/answer.h"
#include "results/report/json.h"
#include "results/report/json_reader.h"
#include "results/report/table.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

Screen screen_of(std::size_t width, bool verbose = false) { return {false, width, verbose}; }

std::vector<Column> sample_columns() {
  return {{"#", {{"1"}}, true},
          {"case", {{"a table that is read once"}}},
          {"SASS", {{"LDG.E.STRONG.GPU"}}, false, spare_column},
          {"DRAM read", {{"1 MiB"}}, true, 2},
          {"store efficiency", {{"100%"}}, true, 1},
          {"status", {{"pass"}}}};
}

TEST(KernelName, OfALibrarysTemplateKeepsWhatTellsItFromOthers) {
  EXPECT_EQ(short_kernel_name(parse_signature("void ns::copy<4>(float*)")), "ns::copy<4>");
  EXPECT_EQ(short_kernel_name(parse_signature(
                "void at::native::(anonymous namespace)::each<128, at::native::no_cast<at::native::Add<c10::BFloat16> "
                ">(at::TensorIteratorBase&, at::native::Add<c10::BFloat16> const&)::{lambda(int)#1}>(int)")),
            "each<128, no_cast<Add<BFloat16> >(TensorIteratorBase&, Add<BFloat16> const&){...");
  EXPECT_EQ(short_kernel_name(parse_signature("triton_poi_fused_add_clone_select_squeeze_view_12"), 30),
            "triton_poi_fused_...ze_view_12");
}

TEST(Table, BreaksHeadingsThenDropsColumnsThenWrapsCellsAndNeverSplitsARow) {
  const auto at = [](std::size_t width) { return "\n" + render_table(sample_columns(), screen_of(width)); };
  EXPECT_EQ(at(83), R"(
#  case                       SASS              DRAM read  store efficiency  status
1  a table that is read once  LDG.E.STRONG.GPU      1 MiB              100%  pass
)");
  EXPECT_EQ(at(55), R"(
                               DRAM       store
#  case                        read  efficiency  status
1  a table that is read once  1 MiB        100%  pass
)");
  EXPECT_EQ(at(54), R"(
#  case                       store efficiency  status
1  a table that is read once              100%  pass
  no room for DRAM read: widen the terminal, or set
    COLUMNS=55
)");
  EXPECT_THAT(at(26), StartsWith(R"(
#  case             status
1  a table that is  pass
     read once
  no room for store)"));
  EXPECT_EQ(at(24), R"(
#1
    case: a table that
    is read once
    DRAM read: 1 MiB
    store efficiency:
    100%  status: pass
)");
}

// Two streams with their own hit rates in both caches, as in a question about a shared table.
RunResult two_stream_run() {
  RunResult run = made_up_run();
  run.experiments[0].streams = {"table", "data"};
  for (PointResult& point : run.experiments[0].points) {
    point.audit.accesses.push_back(point.audit.accesses[0]);
    for (const char* rate : {"l1_hit_rate", "l2_hit_rate"}) {
      point.metrics.values[formatted("table.{}", rate)] = {1, Source::counter};
      point.metrics.values[formatted("data.{}", rate)] = {0.5, Source::counter};
    }
    point.metrics.values["dram_read_bytes"] = {0x1p20, Source::counter};
  }
  return run;
}

TEST(Terminal, FitsEveryWidthAndKeepsAStatusWithItsRow) {
  for (std::size_t width = 40; width <= 160; width += 3) {
    const std::string text = terminal_report(two_stream_run(), screen_of(width));
    for (const std::string& line : split(text, '\n')) EXPECT_LE(text_width(line), width) << line;
    EXPECT_THAT(text, ContainsRegex("\n1  cg [^\n]* 19\\.5 [^\n]*pass\n|\n#1 [^#]* status: pass\n#2 ")) << width;
  }
}

TEST(Terminal, KeepsDramBytesAndEachStreamsRatesBeforeTheSass) {
  EXPECT_THAT(terminal_report(two_stream_run(), screen_of(100)),
              AllOf(ContainsRegex("L1 by stream +L2 hit +L2 by stream +DRAM read"), HasSubstr("no room for SASS")));
  EXPECT_THAT(terminal_report(two_stream_run(), screen_of(160)),
              AllOf(HasSubstr("table: LDG.E.STRONG.GPU"), Not(HasSubstr("no room"))));
}

TEST(Terminal, LeadsWithTheFindingsThatExplainAndHoldsBackNoWarning) {
  RunResult run = made_up_run();
  std::vector<Finding>& findings = run.experiments[0].points[0].findings;
  findings = {{"equal_counts_unequal_times", formatted("it is slower, and {}", no_cause_found)},
              {"clock_reduced", "the clock was low"},
              {"too_few_in_flight", "too few loads"}};
  EXPECT_THAT(terminal_report(run, false),
              AllOf(HasSubstr("  fail #2: too high\n  note #1: too few loads\n\n#  "), Not(HasSubstr("slower")),
                    HasSubstr("fail\n\n  note #1: the clock was low\n"), HasSubstr("--verbose shows 1 more note\n")));
  EXPECT_THAT(terminal_report(run, screen_of(100, true)), AllOf(HasSubstr("slower"), Not(HasSubstr("--verbose"))));
  findings.pop_back();
  EXPECT_THAT(terminal_report(run, false), HasSubstr(formatted("{}\n\n#  ", no_cause_found)));
}

TEST(Terminal, ShowsEveryFailureThoughOnlyTheFirstLead) {
  RunResult run = made_up_run();
  std::vector<PointResult>& points = run.experiments[0].points;
  points.resize(9, PointResult(points[1]));
  for (std::size_t i = 1; i < points.size(); ++i) points[i].reasons = {formatted("reason {}", i)};
  EXPECT_THAT(terminal_report(run, false),
              AllOf(HasSubstr("reason 5\n  and 3 more under the table\n\n#  "), HasSubstr("  fail #9: reason 8\n")));
}

ExperimentResult sweep_of(const char* metric, const std::vector<Metric>& figures) {
  ExperimentResult experiment = made_up_run().experiments[0];
  experiment.points.assign(figures.size(), PointResult(experiment.points[0]));
  for (std::size_t i = 0; i < figures.size(); ++i) {
    experiment.points[i].params[0].second = std::array{"ca", "cg", "cs", "nc"}.at(i);
    experiment.points[i].metrics.values[metric] = figures[i];
  }
  return experiment;
}

TEST(Answer, GroupsRatesThatAreAlikeAndOtherwiseGivesTheRange) {
  EXPECT_THAT(answer_sentences(sweep_of("l1_hit_rate", {{0.9375}, {0}, {0.93}, {0}})),
              ElementsAre("L1 hit rate: 93.00% to 93.75% for ca, cs; 0.00% for cg, nc."));
  EXPECT_THAT(answer_sentences(sweep_of("l1_hit_rate", {{0.9}, {0}, {0.87}})),
              ElementsAre("L1 hit rate: from 0.00% (#2: policy=cg) to 90.00% (#1: policy=ca)."));
  EXPECT_THAT(answer_sentences(sweep_of("bandwidth_gbs", {{20}, {4000}, {10}, {10}})),
              ElementsAre("Bandwidth: from 10.0 GB/s (e.g. #3: policy=cs) to 4,000 GB/s (#2: policy=cg)."));
}

TEST(Answer, ComparesBytesOnlyBetweenPointsThatDoTheSameWork) {
  ExperimentResult experiment = sweep_of("dram_read_bytes", {{0x1p20}, {0x1p23}, {0x1p24}});
  for (PointResult& point : experiment.points) {
    point.expectations[0].expectation.metric = "dram_read_bytes";
    point.metrics.values["requested_bytes"] = {&point == experiment.points.data() ? 0x1p20 : 0x1p24};
  }
  EXPECT_THAT(answer_sentences(experiment),
              ElementsAre("DRAM read: from 8 MiB (#2: policy=cg) to 16 MiB (#3: policy=cs)."));
  experiment.points[1].metrics.values["dram_read_bytes"] = {0};
  experiment.points[2].metrics.values["dram_read_bytes"] = {40000};
  EXPECT_THAT(answer_sentences(experiment), IsEmpty());
}

TEST(Answer, RestsOnNoNoiseNoDeadLoadAndNoMixOfModelAndMeasurement) {
  EXPECT_THAT(answer_sentences(sweep_of("l1_hit_rate", {{.value = 0.4, .uncertainty = 0.08}, {0.5}})), IsEmpty());
  EXPECT_THAT(answer_sentences(sweep_of("l1_hit_rate", {{0.1, Source::latency, 0, 0.6}, {0.5}})), IsEmpty());
  const ExperimentResult differing = sweep_of("bandwidth_gbs", {{20}, {4000}});
  ASSERT_THAT(answer_sentences(differing), Not(IsEmpty()));
  std::vector<ExperimentResult> spoilt(4, differing);
  spoilt[0].points[1].audit.verdict = Verdict::removed;
  spoilt[1].points[1].method = Method::model;
  spoilt[2].points[1].cross_checks[1].outcome = Outcome::fail;
  spoilt[3].points[1].findings = {{"too_short_to_time", ""}};
  for (const ExperimentResult& experiment : spoilt) EXPECT_THAT(answer_sentences(experiment), IsEmpty());
}

TEST(Terminal, SaysFirstThatAPredictionIsForAnUnvalidatedGpu) {
  const auto predicted = [](const Target& target) {
    RunResult run = made_up_run();
    run.conditions.method = Method::model;
    run.experiments[0].target = target;
    for (PointResult& point : run.experiments[0].points) point.method = Method::model;
    EXPECT_EQ(opening_text(parse_result(json_report(run), "r.json")), opening_text(run));
    return opening_text(run);
  };
  for (const auto& [name, target] : known_targets()) {
    const bool is_validated = name == "h100" || name == "h200";
    EXPECT_THAT(predicted(target), StartsWith(is_validated ? "Predictions of" : "Unvalidated predictions for")) << name;
  }
  Target edited = load_target("h200");
  edited.l2_bytes *= 2;
  EXPECT_THAT(predicted(edited), StartsWith("Unvalidated"));

  RunResult measured = made_up_run();
  EXPECT_THAT(opening_text(measured), StartsWith("Some GPU"));
  PointResult& point = measured.experiments[0].points[1];
  point.prediction = point.metrics;
  EXPECT_THAT(opening_text(measured), StartsWith("Unvalidated predictions for Some GPU (sm_90):"));
  point.prediction = {};
  point.method = Method::model;
  point.named_target = std::make_shared<const Target>(load_target("t4"));
  EXPECT_THAT(opening_text(measured), AllOf(StartsWith("Unvalidated predictions for NVIDIA T4 (sm_75):"),
                                            HasSubstr("\nSome GPU (sm_90), CUDA 13.0: hit rates")));
}

// Its last functions fail.
RunResult audited_library(std::size_t functions, std::size_t failing) {
  RunResult run = made_up_kernel_run();
  run.kind = ResultKind::code;
  run.conditions.method = Method::audit_only;
  std::vector<PointResult>& points = run.experiments[0].points;
  points.resize(functions, PointResult(points[0]));
  for (std::size_t i = 0; i < functions; ++i) {
    points[i].params = {{"kernel", formatted("f{}()", i + 1)}};
    if (i + failing < functions) continue;
    points[i].status = Status::fail;
    points[i].audit.accesses[0].verdict = Verdict::narrowed;
    points[i].audit.accesses[0].reason = "it is short";
  }
  return run;
}

TEST(Terminal, StartsALibraryWithItsSummaryAndItsFailures) {
  const std::string text = terminal_report(audited_library(100, 1), false);
  EXPECT_THAT(text, StartsWith("SASS audit. Nothing is run.\n100 functions: 99 pass, 1 fail\n\ndemo on sm_90: Why?\n\n"
                               "#100 f100()\n  narrowed: ld.global.u32: it is short\nPTX "));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("f1()")), ContainsRegex("\nload +default +300 +100\n")));
  EXPECT_THAT(terminal_report(audited_library(100, 1), screen_of(100, true)), ContainsRegex("f100.*f1\\(.*f99"));
  EXPECT_THAT(terminal_report(audited_library(3, 1), false), ContainsRegex("f3.*f1.*f2"));
  EXPECT_THAT(terminal_report(audited_library(100, 50), false),
              AllOf(HasSubstr("#51 f51\n  narrowed"), HasSubstr("#100 f100\n  narrowed"), Not(HasSubstr("LDG"))));
}

}  // namespace
}  // namespace cacheprobe::test
