#include "run/tune/search.h"

#include <numeric>
#include <random>

#include "core/policy/snippet.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/streams/compile.h"
#include "gpu.h"
#include "results/report/terminal.h"
#include "run/tune/stream_timer.h"
#include "run/tune/tune.h"

namespace cacheprobe::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> names_of(const std::vector<Policy>& policies) {
  std::vector<std::string> names;
  names.reserve(policies.size());
  for (const Policy& policy : policies) names.push_back(policy.name());
  return names;
}

std::vector<std::string> candidates_for(const std::string& text) {
  const Point point = plan_of(text).points.at(0).point;
  return names_of(tunable_streams(point).front().legal);
}

TEST(Candidates, HaveOneOfEachSetThatCompilesAlike) {
  const std::vector<std::string> names = candidates_for("stream = [{ size = 64 }]");
  EXPECT_THAT(names, testing::IsSupersetOf({"default", "cg", "cs", "L1::no_allocate.L2::evict_first.L2::128B"}));
  for (const char* alike : {"L1::evict_first", "L1::evict_normal", "relaxed.gpu", "volatile", "ca.nc", "cg.nc", "wb"}) {
    EXPECT_THAT(names, Not(Contains(alike)));
  }
  EXPECT_THAT(candidates_for("stream = [{ size = 64, op = 'prefetch' }]"),
              ElementsAre("default", "L1", "L2::evict_last"));
  EXPECT_THAT(candidates_for("target = 't4'\nstream = [{ size = 64 }]"), Not(Contains(HasSubstr("L2::evict"))));
}

TEST(Candidates, DifferInHintsAlone) {
  for (const char* op : {"load", "store"}) {
    for (const std::string& name : candidates_for(formatted("stream = [{{ size = 64, op = '{}' }}]", op)))
      EXPECT_THAT(split(name, '.'), Not(Contains(testing::AnyOf("nc", "relaxed", "volatile", "cv", "wt"))));
  }
  for (const std::string own : {"relaxed.gpu", "volatile", "cv"})
    EXPECT_THAT(candidates_for("stream = [{ size = 64, policy = '" + own + "' }]"), ElementsAre(own));
  EXPECT_THAT(candidates_for("stream = [{ size = 64, policy = 'nc' }]"), testing::IsSupersetOf({"cs", "cs.nc"}));
}

TEST(Candidates, GoOnPassingL1ByWhereTheBufferIsWritten) {
  const auto beside_a_store = [](const std::string& own) {
    return candidates_for("stream = [{ size = 64, policy = '" + own + "' }, { op = 'store', buffer = 'a' }]");
  };
  EXPECT_THAT(beside_a_store("cg"), testing::Each(testing::StartsWith("cg")));
  for (const std::string& name : beside_a_store("L1::no_allocate"))
    EXPECT_FALSE(stays_in_l1(parse_policy(name))) << name;
  EXPECT_THAT(candidates_for("stream = [{ size = 64, policy = 'cg' }]"), Contains("default"));
}

// Times follow a formula, with 0.3% of noise.
class FakeTimer final : public CandidateTimer {
 public:
  explicit FakeTimer(std::function<double(const Assignment&)> time_us) : time_us_(std::move(time_us)) {}

  std::vector<std::vector<double>> time(const std::vector<Assignment>& candidates, std::size_t repeats,
                                        const Start& start) override {
    ++calls;
    const auto& time_us = start.earlier_launches > 0 && in_a_row_us ? in_a_row_us : time_us_;
    std::vector<std::vector<double>> times;
    for (const Assignment& policies : candidates) {
      std::vector<double>& own = times.emplace_back();
      for (std::size_t repeat = 0; repeat < repeats && time_us(policies) > 0; ++repeat) {
        own.push_back(time_us(policies) * (1 + (static_cast<double>(random_() % 2001) - 1000) * noise / 1000));
      }
    }
    return times;
  }
  CrossCheck check_output(const Assignment& candidate) override {
    return spoils(candidate) ? CrossCheck{"output", Outcome::fail, "its output differs"}
                             : CrossCheck{"output", Outcome::pass, ""};
  }
  std::vector<EditTrial> try_edits(const std::vector<Assignment>& candidates) override {
    if (!edited_us) return CandidateTimer::try_edits(candidates);
    return transformed(candidates, [&](const Assignment& policies) {
      const double gain = 1000 / edited_us(policies);
      return EditTrial{.edits = edits, .gain = Gain{gain, gain, gain}};
    });
  }
  [[nodiscard]] bool out_of_time() const override { return calls >= most_calls; }

  int calls = 0;
  int most_calls = 1000;
  double noise = 0.003;
  std::function<double(const Assignment&)> in_a_row_us;
  std::function<double(const Assignment&)> edited_us;
  std::vector<Tuning::Edit> edits;
  std::function<bool(const Assignment&)> spoils = [](const Assignment&) { return false; };

 private:
  std::function<double(const Assignment&)> time_us_;
  std::mt19937 random_{1};
};

// The search needs no config.
std::vector<TunableAccess> table_and_streams() {
  const std::vector<Policy> legal = legal_policies({.policy = {}, .type = parse_data_type("u32")}, 90, false);
  const auto load = [&](const char* name, std::uint64_t bytes) {
    return TunableAccess{.name = name, .own = {}, .legal = legal, .buffer_bytes = bytes, .executions = bytes / 4};
  };
  return {load("table", core::mib), load("x", 64 * core::mib), load("y", 64 * core::mib), load("z", 64 * core::mib)};
}

TEST(Search, FindsAGainThatNeedsSeveralStreamsAndSeveralParts) {
  FakeTimer timer([](const Assignment& p) {
    const bool all = std::all_of(p.begin() + 1, p.end(), [](const Policy& one) { return one.has("L1::no_allocate"); });
    return 1000 * (all && stays_in_l1(p[0]) ? 0.8 : 1) * (p[0].has("L2::evict_last") ? 0.9 : 1);
  });
  const SearchResult result = search_policies(table_and_streams(), timer);
  EXPECT_THAT(names_of(result.winner.value()),
              ElementsAre("L2::evict_last", "L1::no_allocate", "L1::no_allocate", "L1::no_allocate"));
  const std::vector<Tuning::Finalist>& finalists = result.tuning.finalists;
  const auto found = std::find_if(finalists.begin(), finalists.end(), [](const auto& one) { return one.is_winner; });
  ASSERT_NE(found, finalists.end());
  const Tuning::Finalist& winner = *found;
  EXPECT_EQ(winner.policies.at("table"), "L2::evict_last");
  EXPECT_LT(winner.gain.low, 1 / 0.72);
  EXPECT_GT(winner.gain.high, 1 / 0.72);
  EXPECT_LT(winner.gain.high - winner.gain.low, 0.02);
  EXPECT_TRUE(result.tuning.finished);
}

TEST(Search, TakesNoLuckForAWin) {
  for (const double noise : {0.003, 0.1}) {
    FakeTimer timer([](const Assignment&) { return 1000; });
    timer.noise = noise;
    const SearchResult result = search_policies(table_and_streams(), timer);
    EXPECT_FALSE(result.winner) << noise;
    EXPECT_FALSE(result.tuning.finalists.empty());
  }
}

TEST(Search, PassesOverKernelsThatFailTheirAudit) {
  FakeTimer timer([](const Assignment& p) { return p[0].has("cs") ? 0 : (p[0].has("lu") ? 500 : 1000); });
  const SearchResult result = search_policies(table_and_streams(), timer);
  EXPECT_EQ(result.winner.value()[0].name(), "lu");
}

TEST(Search, RefusesAFinalistWhoseOutputDiffers) {
  FakeTimer timer([](const Assignment& p) { return p[0].has("cg") ? 500 : 1000; });
  timer.spoils = [](const Assignment& p) { return p[0].has("cg"); };
  const SearchResult result = search_policies(table_and_streams(), timer);
  EXPECT_FALSE(result.winner);
  EXPECT_EQ(result.tuning.finalists.at(0).refused, "its output differs");
  EXPECT_NE(result.tuning.output, "identical");
}

TEST(Search, RefusesAGainThatTheNextLaunchPaysFor) {
  FakeTimer timer([](const Assignment& p) { return p[0].has("L2::evict_last") ? 800 : 1000; });
  const SearchResult lasting = search_policies(table_and_streams(), timer);
  EXPECT_EQ(lasting.tuning.output, "identical");
  EXPECT_THAT(lasting.tuning.left_behind, ElementsAre("table"));
  EXPECT_THAT(transformed(lasting.tuning.elsewhere, &Tuning::Elsewhere::state),
              ElementsAre("launch after launch", "full", "dirty", "warm"));

  timer.in_a_row_us = [](const Assignment& p) { return p[0].has("L2::evict_last") ? 1020 : 1000; };
  const SearchResult borrowed = search_policies(table_and_streams(), timer);
  EXPECT_FALSE(borrowed.winner);
  EXPECT_THAT(borrowed.tuning.finalists.at(0).refused, HasSubstr("launch after launch"));
}

TEST(Search, LeavesOutAHintWhoseEditWouldSpoilTheGain) {
  const auto time_us = [](const Assignment& p) {
    return 1000 * (p[0].has("cg") ? 0.8 : 1) * (p[1].has("lu") ? 0.9 : 1);
  };
  FakeTimer timer(time_us);
  timer.edited_us = [&](const Assignment& p) { return p[0].has("cg") ? 1200 : time_us(p); };
  const SearchResult result = search_policies(table_and_streams(), timer);
  EXPECT_THAT(names_of(result.winner.value()), ElementsAre("default", "lu", "default", "default"));
  EXPECT_DOUBLE_EQ(result.tuning.edited_gain.value().value, 1 / 0.9);
  EXPECT_THAT(result.tuning.finalists.at(0).refused, HasSubstr("0.833 times as fast"));

  // What Triton cannot write is still there for `apply`.
  timer.edits = {{.file = "k.py", .triton = "3.4"}};
  EXPECT_THAT(names_of(search_policies(table_and_streams(), timer).winner.value()),
              ElementsAre("cg", "lu", "default", "default"));
}

TEST(Search, SaysWhenItsTimeRanOut) {
  FakeTimer timer([](const Assignment& p) { return p[0].has("cs") ? 500 : 1000; });
  timer.most_calls = 2;
  const SearchResult result = search_policies(table_and_streams(), timer);
  EXPECT_FALSE(result.tuning.finished);
  EXPECT_TRUE(result.winner);
}

TEST(Gain, HasTheIntervalOfTheSignTest) {
  std::vector<double> baseline(31);
  std::iota(baseline.begin(), baseline.end(), 1);
  // Of 31 fair coins, 7 or fewer are heads with a chance of 0.0017, and 8 or fewer with 0.0053.
  const Gain gain = gain_between(baseline, std::vector<double>(31, 1));
  EXPECT_EQ(gain.low, 8);
  EXPECT_EQ(gain.value, 16);
  EXPECT_EQ(gain.high, 24);
}

TEST(Tune, SearchesOnceForPointsThatDifferInPoliciesAlone) {
  const std::vector<Point> baselines = baselines_of(plan_of("stream = [{ policy = ['cg', 'ca'], size = [64, 128] }]"));
  ASSERT_EQ(baselines.size(), 2U);
  EXPECT_EQ(baselines[1].streams[0].access.policy.name(), "cg");
  EXPECT_THAT(input_error([] { return baselines_of(plan_of("target = 't4'\nstream = [{ size = 64 }]")); }),
              HasSubstr("nothing to tune"));
}

TEST(Snippet, CompilesAsItIsPrinted) {
  SKIP_IF_EMULATED();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"uint4", "type = 'uint4'\npolicy = 'nc.L1::no_allocate.L2::evict_first.L2::128B'"},
      {"float", "type = 'float'\npolicy = 'cs'"},
      {"unsigned short", "type = 'u8'"},
      {"double2", "type = 'double2'\nop = 'store'\npolicy = 'L2::evict_last'\nfraction = 0.5"},
      {"uint4", "type = 'uint4'\nop = 'cp.async'\npolicy = 'cg.L2::evict_first'"},
      {"unsigned", "op = 'prefetch'"}};
  for (const auto& [type, keys] : cases) {
    const Access access = point_of("", "size = 64\n" + keys).streams[0].access;
    const std::string source = formatted(
        "__global__ void k({0}* p) {{ __shared__ {0} s[1]; {0} v = p[1];\n{1}p[2] = v; }}", type, inline_ptx(access));
    EXPECT_THAT(compile_source(source, 90, kernel_cache()).ptx, HasSubstr(ptx_instruction(access)));
  }
}

class GpuTune : public GpuTest {
 protected:
  static RunResult tuned(const Config& config) {
    RunOptions options;
    options.cache = kernel_cache();
    return tune_config(config, options);
  }
};

TEST_F(GpuTune, KeepsTheHotTableCached) {
  if (gpu().arch != 90) GTEST_SKIP() << "the table is sized for the L1s of a Hopper card";
  const RunResult result = tuned(load_config(source_file("configs/hot-table.toml")));
  ASSERT_EQ(result.experiments.at(0).points.size(), 2U) << terminal_report(result, false);
  const std::vector<PointResult>& points = result.experiments.at(0).points;
  EXPECT_EQ(points.at(1).status, Status::pass);
  EXPECT_GT(value(points[1], "l1_hit_rate"), value(points[0], "l1_hit_rate") + 0.1);
  EXPECT_THAT(terminal_report(result, false), HasSubstr("asm volatile("));
}

TEST_F(GpuTune, SaysSoWhereNothingWins) {
  const RunResult result =
      tuned(config_of("launch.passes = 64\nstream = [{ size = '16KiB', pattern = 'chase' }]\nlaunch.warmup = 1"));
  EXPECT_THAT(terminal_report(result, false), HasSubstr("Nothing wins"));
}

TEST_F(GpuTune, RefusesTimesThatWereTakenBesideAProcessWhichHasSinceEnded) {
  PassingProcess other(1, 5);
  RunOptions options;
  options.cache = kernel_cache();
  options.progress = [&](std::string_view stage, std::size_t, std::size_t) {
    if (stage == "timing") other.step();
  };
  EXPECT_THAT([&] { static_cast<void>(tune_config(config_of("stream = [{ size = '64MiB' }]"), options)); },
              testing::ThrowsMessage<Unavailable>(HasSubstr("another process")));
  EXPECT_TRUE(other.has_passed());
}

}  // namespace
}  // namespace cacheprobe::test
