#include "results/report/by_access.h"

#include <nlohmann/json.hpp>

#include "core/support/text.h"
#include "helpers.h"
#include "results/made_up.h"
#include "results/report/formats.h"
#include "results/report/json.h"
#include "results/report/json_reader.h"
#include "results/report/terminal.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// It is never edited: results like it are on users' disks.
constexpr const char* stored_kernel_tuning = R"json({
"schema": 1, "kind": "tuning", "tool": {"version": "0.2.0", "cuda": "13.0"},
"device": {"name": "Some GPU", "arch": "sm_90", "backend": "gpu", "counters": "cupti", "sms": 132, "l1_bytes": 262144,
           "l2_bytes": 62914560},
"experiments": [{
  "name": "k", "description": "", "arch": "sm_90", "config": "[kernel]", "axes": [],
  "tuning": {
    "kernels": 9, "laps": 31, "finished": true, "baseline_time_us": 500.0,
    "finalists": [
      {"policies": {"k.cu:3 load t": "lu"}, "time_us": 400.0, "gain": {"value": 1.25, "min": 1.24, "max": 1.26},
       "winner": false, "refused": "its output differs"},
      {"policies": {"k.cu:3 load t": "cs"}, "time_us": 424.0, "gain": {"value": 1.18, "min": 1.17, "max": 1.19},
       "winner": true}],
    "output": "identical",
    "elsewhere": [{"state": "warm", "gain": {"value": 0.96, "min": 0.95, "max": 0.97}}],
    "left_behind": ["k.cu:3 load t"],
    "edits": [{"file": "k.cu", "line": 3, "accesses": ["k.cu:3 load t"], "before": "x = *t;", "after": "x = __ldcs(t);"},
              {"file": "k.cu", "line": 4, "accesses": [], "advice": "use __stcs(p, v)",
               "triton": "3.4 and later", "unwritable": "lu for k.cu:4 load t", "generated": true}],
    "edit_functions": "// none", "edited_gain": {"value": 1.17, "min": 1.16, "max": 1.18}, "edits_untried": "a reason"},
  "points": [{
    "params": {"kernel": "k(T)", "kernel.file": "k.cu", "launch.blocks": "512x64"},
    "sass": {"verdict": "ok", "accesses": []}, "witnesses": {}, "metrics": {}, "absent": {},
    "by_access": [
      {"op": "load", "arg": 2, "arg_offset": 16, "arg_name": "t", "file": "k.cu", "line": 3, "policy": "default",
       "metrics": {"l2_hit_rate": {"value": 0.5, "source": "counter", "uncertainty": 0.25},
                   "l2_miss_bytes": {"value": 4096, "source": "counter"}},
       "absent": {"l1_hit_rate": "why"}},
      {"op": "store", "arg": null, "arg_name": "", "file": "k.cu", "line": 4, "policy": "cs", "metrics": {}, "absent": {}}],
    "by_buffer": [{"arg": 2, "arg_offset": 16, "arg_name": "t", "bytes": 8589934592,
                   "metrics": {"l2_read_sectors": {"value": 256, "source": "counter"}}, "absent": {"l2_hit_rate": "why"}}],
    "findings": [], "expectations": [], "status": "pass"}]}]})json";

PointResult& kernel_point(RunResult& run) { return run.experiments[0].points[0]; }

std::string sentence_on(const std::vector<AccessResult>& accesses) {
  PointResult point;
  point.by_access = accesses;
  return misses_sentence(point);
}

AccessResult named_load(const char* name, double sectors, double l1_hit, double l2_hit, double unsure_bytes = 0) {
  AccessResult load = made_up_load(7, {.name = name}, sectors, l1_hit, l2_hit);
  load.metrics.values["l2_miss_bytes"].uncertainty = unsure_bytes;
  return load;
}

void leave_uncounted(AccessResult& access, const std::string& reason) {
  for (const auto& [name, metric] : access.metrics.values) access.metrics.absent[name] = reason;
  access.metrics.values.clear();
}

// With its lines joined again.
std::string unwrapped_report(const RunResult& run) { return joined(split(terminal_report(run, false), '\n'), " "); }

TEST(ByAccess, AStoredResultOpensWhole) {
  const RunResult run = parse_result(stored_kernel_tuning, "r.json");
  nlohmann::json written = nlohmann::json::parse(json_report(run));
  EXPECT_EQ(written, nlohmann::json::parse(stored_kernel_tuning));
  EXPECT_TRUE(
      written["/experiments/0/points/0/by_access/0/metrics/l2_miss_bytes/value"_json_pointer].is_number_integer());
  const PointResult& point = run.experiments.at(0).points.at(0);
  EXPECT_EQ(point.by_access.at(0).argument.id(), "arg2+16");
  EXPECT_EQ(point.by_access.at(1).label(), "k.cu:4 store (no argument)");
  written["/experiments/0/points/0/by_access/0/metrics/l2_hit_rate/source"_json_pointer] = "latency";
  EXPECT_THAT(input_error([&] { return parse_result(written.dump(), "r.json"); }), HasSubstr("has no bounds"));
}

TEST(ByAccess, EveryReportIsTheSameFromAStoredResult) {
  for (const RunResult& run : {made_up_kernel_run(), made_up_kernel_tuning()}) {
    const RunResult read = parse_result(json_report(run), "r.json");
    EXPECT_EQ(terminal_report(read, false), terminal_report(run, false));
    EXPECT_EQ(csv_report(read), csv_report(run));
    EXPECT_EQ(html_report(read), html_report(run));
  }
}

TEST(ByAccess, TheTerminalShowsTheKernelItsPointsAndItsAccesses) {
  EXPECT_EQ(terminal_report(made_up_kernel_run(), false),
            R"(Some GPU (sm_90), CUDA 13.0: hit rates from hardware counters.

demo: Why?

src/gather.cu: void gather<float4>(unsigned int const*, float4 const*, Tables, float4*)

gather<float4>: 500.0 us. `in` has 57%, `table` 29% and `ids` 14% of the 896 MiB that its loads miss
in L2; `table` hits L2 75% of the time.

access                   policy   L1 sectors  L1 hit  L2 hit  L2 misses
gather.cu:12 load ids    default   4,194,304   0.00%   0.00%    128 MiB
gather.cu:13 load in     default  16,777,216   0.00%   0.00%    512 MiB
gather.cu:13 load table  default  33,554,432   0.00%  75.00%    256 MiB
gather.cu:14 store arg3  default  16,777,216

#  audit  L1 hit  L2 hit  time us  status
1  ok      0.00%  46.15%    500.0  pass

1 point: 1 pass
)");
}

TEST(ByAccess, TheSentenceIsTrueOfEveryMix) {
  EXPECT_EQ(sentence_on({{.op = "store"}, {.op = "atomic"}}), "It has no loads from global memory.");
  EXPECT_EQ(sentence_on({named_load("a", 1024, 0, 0), named_load("b", 64, 0, 1)}),
            "`a` has all of the 32 KiB that its loads miss in L2; `b` hits L2 100% of the time.");
  EXPECT_EQ(sentence_on({named_load("a", 1024, 0.75, 1)}), "None of its loads misses L2; `a` hits L1 75% of the time.");
  EXPECT_EQ(sentence_on({named_load("a", 1023, 0, 0), named_load("b", 1, 0, 0)}),
            "`a` has over 99% of the 32 KiB that its loads miss in L2.");
  EXPECT_EQ(sentence_on({named_load("a", 1024, 0, 0), named_load("a", 2048, 0.25, 1), named_load("", 1024, 0, 0)}),
            "`a` has 50% and `(no argument)` 50% of the 64 KiB that its loads miss in L2; `a` at gather.cu:7 hits L2 "
            "100% of the time that it misses L1.");
  EXPECT_EQ(sentence_on({named_load("a", 3072, 0, 0, 16384), named_load("b", 1024, 0, 0, 16384)}),
            "`a` has 62 to 88% and `b` 12 to 38% of the 128±32 KiB that its loads miss in L2.");
  EXPECT_EQ(sentence_on({named_load("a", 1024, 0, 0, 65536)}),
            "Its loads miss 0 B to 96 KiB in L2, which is too uncertain to split by argument.");

  AccessResult unsure = named_load("a", 1024, 0, 0.75);
  unsure.metrics.values["l2_hit_rate"].uncertainty = 0.125;
  EXPECT_THAT(sentence_on({unsure}), HasSubstr("hits L2 62 to 88% of the time"));
  unsure.metrics.values["l2_hit_rate"].uncertainty = 0.5;
  EXPECT_THAT(sentence_on({unsure}), Not(HasSubstr("hits")));

  AccessResult uncounted = named_load("v", 1024, 0, 0);
  leave_uncounted(uncounted, "it is volatile");
  EXPECT_EQ(sentence_on({uncounted}), "Its L2 misses were not counted by access.");
  EXPECT_EQ(sentence_on({uncounted, named_load("a", 1024, 0, 0)}),
            "`a` has all of the 32 KiB that its counted loads miss in L2 (1 load not counted).");
  AccessResult in_l1 = named_load("a", 1024, 1, 0);
  in_l1.metrics.values.erase("l2_miss_bytes");
  EXPECT_THAT(sentence_on({uncounted, in_l1}), HasSubstr("None of its counted loads misses L2 (1 load not counted)"));
}

TEST(ByAccess, AnAbsentFigureHasItsReasonAndAnUncertainOneItsRange) {
  RunResult run = made_up_kernel_run();
  std::vector<AccessResult>& accesses = kernel_point(run).by_access;
  leave_uncounted(accesses[0], "it is volatile");
  accesses[2].metrics.values["l2_hit_rate"].uncertainty = 0.08;
  accesses[2].metrics.values["l2_miss_bytes"].uncertainty = 0x1p25;
  EXPECT_THAT(terminal_report(run, false),
              AllOf(testing::ContainsRegex("load ids +default +- +- +- +-\n"), HasSubstr("75±8%  256±32 MiB"),
                    HasSubstr("no figure (-): it is volatile")));
  leave_uncounted(accesses[3], "no counter");
  EXPECT_THAT(terminal_report(run, false), AllOf(HasSubstr("L2 misses for gather.cu:12 load ids: it is volatile"),
                                                 HasSubstr("no L1 sectors for gather.cu:14 store arg3: no counter")));
}

TEST(ByAccess, BuffersAreShownWhereOneHasSeveralLoads) {
  RunResult run = made_up_kernel_run();
  kernel_point(run).by_access[1].argument = kernel_point(run).by_access[0].argument;
  EXPECT_THAT(terminal_report(run, false), testing::ContainsRegex("\nbuffer +size .*\nids +128 MiB +4,194,304"));
}

TEST(ByAccess, ALongSweepShowsItsFirstPoints) {
  RunResult run = made_up_kernel_run();
  kernel_point(run).expectations.emplace_back().expectation.metric = "table.l2_hit_rate";
  run.experiments[0].axes = {"launch.blocks", "lookup.policy"};
  run.experiments[0].points.resize(10, PointResult(kernel_point(run)));
  EXPECT_THAT(terminal_report(run, false),
              AllOf(HasSubstr("blocks  lookup.policy  audit"), HasSubstr("table.l2_hit_rate"),
                    HasSubstr(", #3 launch.blocks=512x64"), Not(HasSubstr("#4")), HasSubstr("7 more tables")));
}

TEST(ByAccess, WithNoGpuTheAuditIsShownAndNothingIsSaidToBePredicted) {
  for (const Method method : {Method::audit_only, Method::model}) {
    RunResult run = made_up_kernel_run();
    PointResult& point = kernel_point(run);
    run.conditions.method = point.method = method;
    point.metrics = {};
    point.audit.accesses[1].verdict = Verdict::modifier_lost;
    run.experiments[0].points.push_back(point);
    EXPECT_THAT(terminal_report(run, false), AllOf(HasSubstr("gather<float4>, #1-2\n"),
                                                   testing::ContainsRegex("load in +default +LDG.E +modifier_lost"),
                                                   Not(HasSubstr("L2")), Not(HasSubstr("redict"))));
  }
}

TEST(ByAccess, StreamsThatWereCountedApartSayWhichWasNot) {
  RunResult run = made_up_run();
  run.experiments[0].streams = {"a", "b"};
  PointResult& point = run.experiments[0].points[0];
  point.by_access = {named_load("a", 1024, 0, 0.5), named_load("b", 1024, 0, 0)};
  leave_uncounted(point.by_access[1], "it is volatile");
  for (const AccessResult& stream : point.by_access)
    point.metrics.merge(stream.metrics.under(stream.argument.name + "."));
  EXPECT_THAT(terminal_report(run, false), AllOf(HasSubstr("a: 50.00%"), HasSubstr("b: -"), Not(HasSubstr("L2 misses")),
                                                 HasSubstr("no b.l2_hit_rate #1: it is volatile")));
}

TEST(ByAccess, CsvAndJunitCarryTheFigures) {
  RunResult run = made_up_kernel_run();
  kernel_point(run).by_access.push_back(kernel_point(run).by_access[0]);
  kernel_point(run).params.emplace_back("scale.value", -1.5);
  const std::vector<std::string> lines = split(csv_report(run), '\n');
  EXPECT_THAT(lines.at(0), AllOf(HasSubstr(",gather.cu:13 load table l2_hit_rate_uncertainty,"),
                                 HasSubstr(",table.l2_hit_rate_uncertainty,"), HasSubstr("load ids #2 l1_sectors")));
  EXPECT_THAT(lines.at(1), AllOf(HasSubstr(",'-DUNROLL=4,512x64,"), HasSubstr(",-1.5,"), HasSubstr(",268435456,0,")));
  EXPECT_THAT(junit_report(run, false), testing::ContainsRegex("gather.cu:13 load table .* 75.00% +256 MiB"));
}

TEST(TuningReport, LeadsWithTheGainAndThenGivesItsCauseItsEditsAndItsCosts) {
  EXPECT_EQ(advice_text(made_up_kernel_tuning().experiments[0], false),
            R"text(1.18 times as fast (1.17 to 1.19), with identical output. It is a loss in another state of L2: warm.
With it, the L2 hit rate goes from 46.15% to 59.62%.

access                           policy          L1 hit  L2 hit  L2 misses
gather.cu:13 load in     before  default          0.00%   0.00%    512 MiB
                         after   cs               0.00%   0.00%    512 MiB
gather.cu:13 load table  before  default          0.00%  75.00%    256 MiB
                         after   L2::evict_last   0.00%  96.88%     32 MiB

gather.cu:13  float4 p = in[i] * t.table[id];
         use  float4 p = __ldcs(&in[i]) * load_last(&t.table[id]);
gather.cu:14 store arg3
              use __stcs(p, v)

Paste this above the kernel:

__device__ float load_last(const float* p) {
  return *p;
}

The source with these edits was compiled and timed: 1.17 times as fast (1.160 to 1.180).

in another state of L2   gain    99% interval
launch after launch     1.110  1.100 to 1.120
dirty                   1.000  0.990 to 1.010  no sure gain
warm                    0.960  0.950 to 0.970  a loss: it takes 4.2% longer

A cost to the next kernel: the evict-last lines of gather.cu:13 load table stay in L2 after this one
ends, and leave less room there. cudaCtxResetPersistingL2Cache() releases them.
)text");
  EXPECT_THAT(terminal_report(made_up_kernel_tuning(), false), HasSubstr("  refused 1: its output differs\n"));
}

TEST(TuningReport, ClaimsNoMoreThanWasShown) {
  RunResult run = made_up_kernel_tuning();
  Tuning& tuning = run.experiments[0].tuning.value();
  tuning.output = "the baseline differs from itself";
  tuning.edited_gain = Gain{0.9, 0.91, 0.92};
  EXPECT_THAT(unwrapped_report(run), AllOf(Not(HasSubstr("identical")), HasSubstr("differs from itself."),
                                           HasSubstr("do not make these edits")));
  tuning.edited_gain.reset();
  tuning.edits_untried = "the kernel is PTX";
  for (PointResult& point : run.experiments[0].points) {
    for (const char* rate : {"l1_hit_rate", "l2_hit_rate"}) point.metrics.values.erase(rate);
    for (AccessResult& access : point.by_access) leave_uncounted(access, "no counters");
  }
  EXPECT_THAT(advice_text(run.experiments[0], false),
              AllOf(HasSubstr("not timed: the kernel is PTX."), HasSubstr("No hit rates"), Not(HasSubstr("L2 hit"))));

  run.experiments[0].points.pop_back();
  tuning.finalists[1] = {.policies = {{"x", "cg"}}, .gain = {0.99, 1, 1.01}};
  EXPECT_THAT(unwrapped_report(run), AllOf(HasSubstr("Nothing wins"), HasSubstr("nearest is 1.000"),
                                           HasSubstr("The fastest was refused: its output differs."),
                                           Not(HasSubstr("no policy is clearly")), Not(HasSubstr("__ldcs"))));
  tuning.finalists.pop_back();
  EXPECT_THAT(unwrapped_report(run), HasSubstr("Nothing wins: every finalist was refused."));
}

TEST(TuningReport, GivesStreamsTheirOutputAndCostsToo) {
  RunResult run = load_result(source_file("tests/data/formats/result-1-tuned.json"));
  Tuning& tuning = run.experiments[0].tuning.value();
  EXPECT_THAT(unwrapped_report(run), Not(HasSubstr("output")));
  tuning.output = "identical";
  tuning.elsewhere = {{"dirty", {0.8, 0.8, 0.8}}};
  tuning.left_behind = {"table"};
  EXPECT_THAT(unwrapped_report(run),
              AllOf(HasSubstr("), with identical output."), HasSubstr("a loss: it takes 25.0% longer"),
                    HasSubstr("next kernel: the evict-last lines of table")));
}

TEST(TuningReport, KeepsAUsersSourceText) {
  RunResult run = made_up_kernel_tuning();
  Tuning& tuning = run.experiments[0].tuning.value();
  const std::string awkward = "\x1b[2J</template><img>";
  tuning.edits = {{.file = awkward, .line = 1, .before = awkward, .after = awkward}, {.file = "k", .advice = awkward}};
  tuning.edit_functions = tuning.finalists[0].refused = kernel_point(run).by_access[1].argument.name = awkward;
  for (const std::string& text : {terminal_report(run, false), csv_report(run), junit_report(run, false)})
    EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_THAT(html_report(run), Not(HasSubstr("<img")));
}

}  // namespace
}  // namespace cacheprobe::test
