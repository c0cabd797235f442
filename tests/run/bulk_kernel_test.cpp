// Users' kernels that read through the Tensor Memory Accelerator.
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "cuda/tool.h"
#include "experiment/judge/judge.h"
#include "experiment/kernel/edited_source.h"
#include "gpu.h"
#include "measuring/by_load.h"
#include "results/report/by_access.h"
#include "results/report/json_reader.h"
#include "results/report/terminal.h"
#include "run/pipeline/by_buffer.h"
#include "run/tune/kernel_timer.h"
#include "run/tune/tune.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string bulk_kernel(const std::string& name, const std::string& rest) {
  return formatted("kernel = {{ file = '{}', name = '{}' }}\n{}", source_file("tests/data/code/bulk.cu").string(), name,
                   rest);
}

constexpr const char* bulk_hot_and_cold = R"(
launch = { blocks = 1, threads = 256 }
arg = [{ name = 'hot', count = 4096, fill = 'iota' }, { name = 'cold', count = 65536, fill = 'iota' },
       { name = 'bias', count = 256 }, { name = 'out', count = 256 }]
)";

// 16 MiB of rows and the stream that passes between two uses of one do not fit a partition of Hopper's L2 together.
constexpr const char* bulk_rows = R"(
launch = { blocks = 16384, threads = 256 }
arg = [{ name = 'table', count = '4M', fill = 1 }, { name = 'rows', value = 4096 },
       { name = 'in', count = '128M', fill = 2 }, { name = 'out', count = 16384 }]
)";

KernelPoint point_of_bulk_kernel(const std::string& name) {
  const code::KernelRequest request{.file = source_file("tests/data/code/bulk.cu"), .name = name, .arch = "sm_90"};
  KernelPoint point{.source = load_kernel_source(request, 90)};
  point.policies.resize(point.source->accesses.size());
  return point;
}

std::vector<std::string> labels_and_policies(const KernelPoint& point) {
  return transformed(point.source->accesses,
                     [](const KernelAccess& access) { return access.listed.label() + " " + access.listed.policy; });
}

class BulkKernel : public testing::Test {
 protected:
  void SetUp() override { SKIP_IF_EMULATED(); }
};

TEST_F(BulkKernel, HasAccessesThatTakeAnAuditedHint) {
  const Plan plan = plan_of(bulk_kernel("hot_and_cold", bulk_hot_and_cold) +
                            "access = [{ arg = 'cold', policy = 'L2::evict_first' }, { arg = 'out', op = 'bulk', "
                            "policy = 'L2::evict_last' }]");
  const KernelPoint& point = *plan.points.at(0).point.own;
  EXPECT_THAT(labels_and_policies(point),
              ElementsAre("bulk.cu:45 load bias default", "bulk.cu:49 bulk hot default", "bulk.cu:50 bulk cold default",
                          "bulk.cu:60 bulk.store out default"));
  const auto variant = Variants(point.source).of({point.policies}).front();
  EXPECT_EQ(variant->audit.verdict, Verdict::ok) << variant->error << variant->audit.reason;
  EXPECT_THAT(transformed(variant->audit.accesses, &AccessAudit::hint),
              ElementsAre("", "", "L2::evict_first", "L2::evict_last"));
  EXPECT_FALSE(point.may_be_written(point.source->accesses.at(1)));
  EXPECT_THAT(input_error([&] { return policy_for(point.source->accesses.at(1), parse_policy("cg")); }),
              HasSubstr("takes an L2 priority alone"));
  EXPECT_THAT(transformed(tunable_accesses(point).at(2).legal, &Policy::name),
              ElementsAre("default", "L2::evict_first", "L2::evict_last"));

  // Its helper is called twice, so an edit there would change both.
  const EditedSource edited = edited_sources(point, {point.policies}).front().front();
  EXPECT_THAT(edited.edits.edits.at(0).advice, HasSubstr("give the bulk copy of cold .L2::cache_hint"));
  EXPECT_THAT(edited.edits.edits.at(1).after, HasSubstr("bulk_group.L2::cache_hint [%0], [%1], 1024, policy; }"));
}

TEST_F(BulkKernel, IsJudgedByItsCopiesThoughItHasNoLoad) {
  const Plan plan = plan_of(bulk_kernel("hot_and_cold", bulk_hot_and_cold) + R"(
access = [{ name = 'reused', line = 49 }]
expect = [{ reused.l2_hit_rate = '93.75%' }])");
  Evidence evidence;
  evidence.audit = plan.points.at(0).point.own->source->unchanged.audit;
  for (const auto& [name, count] :
       {std::pair("load_instructions", 0.0), {"store_instructions", 0.0}, {"bulk_read_bytes", 64.0}})
    evidence.measurement.metrics.values[name] = {count, Source::counter};
  evidence.by_access.assign(4, uncounted_load({}, "it is made up"));
  evidence.by_access[1].merge({{{"l2_hit_rate", {0.9375, Source::counter}}}, {}});
  const PointResult point = judge_plan(plan, {evidence}, {Method::counters, "", ""}).at(0);
  EXPECT_FALSE(point.has_finding("no_access_ran"));
  EXPECT_EQ(point.expectations.at(0).outcome, Outcome::pass) << point.expectations[0].reason;
  EXPECT_NE(point.metrics.absent.at("bulk_write_bytes"), "only generated streams have it");
}

TEST_F(BulkKernel, HasEditsThatCompileToTheirHints) {
  const KernelPoint point = point_of_bulk_kernel("rows_beside_stream");
  const Policies policies{parse_policy("L2::evict_last"), parse_policy("L2::evict_first"), std::nullopt};
  const EditedSource edited = edited_sources(point, {policies}).front().front();
  ASSERT_NE(edited.code, nullptr) << edited.untried;
  EXPECT_THAT(transformed(edited.code->audit.accesses, &AccessAudit::hint),
              ElementsAre("L2::evict_last", "L2::evict_first", ""));
}

TEST_F(BulkKernel, NamesItsTensorMapsAndGivesNoBufferTheirReadsOnTrust) {
  KernelPoint point = point_of_bulk_kernel("tiles_by_map");
  EXPECT_THAT(labels_and_policies(point),
              ElementsAre("bulk.cu:100 bulk hot+0 default", "bulk.cu:105 bulk cold+0 default",
                          "bulk.cu:112 store out default"));
  point.arguments.buffers.push_back({.argument = {.index = 2, .name = "out"}, .contents = {}});
  const Metrics read{{{"l2_read_sectors", {8192, Source::counter}}}, {}};
  EXPECT_THAT(buffers_of_bulk_copies(point, {read, read, {}}).at(0).absent.at("l2_hit_rate"),
              HasSubstr("may be to any buffer"));
}

TEST_F(BulkKernel, IsTunedInNeitherItsReductionsNorItsUnknownHints) {
  const KernelPoint point = point_of_bulk_kernel("other_forms");
  EXPECT_THAT(labels_and_policies(point),
              ElementsAre("bulk.cu:119 prefetch soon default", "bulk.cu:121 bulk.store sums default",
                          "bulk.cu:123 bulk.store (no argument) unknown hint"));
  EXPECT_THAT(transformed(tunable_accesses(point), [](const TunableAccess& each) { return each.legal.size(); }),
              ElementsAre(3, 0, 0));
  EXPECT_TRUE(point.may_be_written(point.source->accesses.at(0))) << "a tensor map may lead to any buffer";
}

class GpuBulkKernel : public CounterTest, protected Scratch {
 protected:
  void SetUp() override {
    CounterTest::SetUp();
    if (!IsSkipped() && !HasFailure() && gpu().arch < 90) GTEST_SKIP() << "bulk copies need sm_90";
  }

  static void expect_copy(const Metrics& metrics, double misses) {
    ASSERT_TRUE(metrics.values.contains("l2_hit_rate")) << testing::PrintToString(metrics.absent);
    EXPECT_EQ(metrics.values.at("l2_read_sectors").value, 8192);
    EXPECT_EQ(metrics.values.at("l2_miss_bytes").value, 32 * misses);
    EXPECT_EQ(metrics.values.at("l2_hit_rate").value, 1 - misses / 8192);
  }
};

TEST_F(GpuBulkKernel, GivesTheKnownAnswersUnderAnyHint) {
  for (const PointResult& point : passing(bulk_kernel("hot_and_cold", bulk_hot_and_cold) + R"(
access = [{ name = 'once', arg = 'cold', policy = ['default', 'L2::evict_first', 'L2::evict_last'] }]
expect = [{ bulk_read_bytes = '512KiB', bulk_write_bytes = '1KiB', l1_sectors = 32, hot.l2_hit_rate = '93.75%' }])")) {
    SCOPED_TRACE(describe(point));
    expect_copy(point.by_access.at(1).metrics, 512);
    expect_copy(point.by_access.at(2).metrics, 8192);
    expect_copy(point.by_buffer.at(1).metrics, 8192);
    EXPECT_EQ(value(point, "l2_read_sectors"), 16384 + 32);
    EXPECT_NEAR(value(point, "l2_hit_rate"), 7680.0 / (16384 + 32), 0.005);
  }
}

TEST_F(GpuBulkKernel, IsProfiledByTensorMapWithPtxAndAsAWholeWithout) {
  // With -lineinfo a cubin would hold its PTX too.
  const std::array codes{"-arch=" + arch_name(gpu().arch),
                         formatted("-gencode=arch=compute_{0},code=sm_{0}", gpu().arch)};
  const std::array apps{path("with-ptx"), path("without")};
  parallel_for(apps.size(), [&](std::size_t i) {
    const ProcessResult built =
        ToolkitProgram::nvcc().run({codes.at(i), source_file("tests/data/programs/tensor_maps.cu"), "-o", apps.at(i)});
    EXPECT_EQ(built.exit_code, 0) << built.errors;
  });
  for (const std::string& app : apps) {
    const bool has_ptx = app == apps.front();
    const ProcessResult result = cacheprobe_on_gpu({"profile", "--json", path("result.json"), "--", app});
    SCOPED_TRACE(result.output + result.errors);
    ASSERT_EQ(result.exit_code, 0);
    const PointResult point = load_result(path("result.json")).experiments.at(0).points.at(0);
    EXPECT_EQ(value(point, "bulk_read_bytes"), 512 * 1024);
    EXPECT_NEAR(value(point, "l2_hit_rate"), 7680.0 / 16384, 0.005);
    EXPECT_THAT(result.output, HasSubstr("TMA read"));
    for (std::size_t i = 0; i < 2; ++i) {
      if (has_ptx) {
        expect_copy(point.by_access.at(i).metrics, i == 0 ? 512 : 8192);
        expect_copy(point.by_buffer.at(i).metrics, i == 0 ? 512 : 8192);
      } else {
        EXPECT_THAT(point.by_buffer.at(i).metrics.values, testing::IsEmpty());
      }
    }
  }
}

TEST_F(GpuBulkKernel, IsTunedToAnEditThatGivesTheGain) {
  if (gpu().arch != 90) GTEST_SKIP() << "the table is sized for the L2 of a Hopper card";
  RunOptions options;
  options.cache = kernel_cache();
  const RunResult run = tune_config(config_of(bulk_kernel("rows_beside_stream", bulk_rows)), options);
  SCOPED_TRACE(terminal_report(run, false));
  const Tuning& tuning = run.experiments.at(0).tuning.value();
  const auto winner = std::ranges::find_if(tuning.finalists, &Tuning::Finalist::is_winner);
  ASSERT_NE(winner, tuning.finalists.end());
  EXPECT_GT(winner->gain.low, 1.1);
  EXPECT_EQ(tuning.output, "identical");
  EXPECT_THAT(terminal_report(run, false), HasSubstr("With it, the L2 hit rate goes from"));
  EXPECT_GT(tuning.edited_gain.value().low, 1.1);
  EXPECT_GT(value(run.experiments[0].points.at(1), "table.l2_hit_rate"),
            value(run.experiments[0].points.at(0), "table.l2_hit_rate") + 0.1);
}

}  // namespace
}  // namespace cacheprobe::test
