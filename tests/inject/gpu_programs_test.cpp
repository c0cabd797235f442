// Real programs under `profile`, `tune`, `capture` and `apply`.
#include "core/support/text.h"
#include "cuda/tool.h"
#include "gpu.h"
#include "inject/watched.h"
#include "results/report/json_reader.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr const char* eager_gather = R"(
import torch
torch.manual_seed(1)
table = torch.rand(6 << 20, device="cuda")
ids = torch.randint(len(table), (32 << 20,), device="cuda")
for _ in range(20):
    out = torch.gather(table, 0, ids)
print("sum", out.double().sum().item())
)";

constexpr const char* triton_gather = R"(
import torch, triton, triton.language as tl

@triton.jit
def scaled_lookup(ids, rows, table, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    weight = tl.load(table + tl.load(ids + i))
    tl.store(out + i, tl.load(rows + i) * weight)

torch.manual_seed(1)
table = torch.rand(6 << 20, device="cuda")
ids = torch.randint(len(table), (64 << 20,), device="cuda", dtype=torch.int32)
rows = torch.rand(len(ids), device="cuda")
out = torch.empty_like(rows)
for _ in range(20):
    scaled_lookup[(len(ids) // 1024,)](ids, rows, table, out, BLOCK=1024)
print("sum", out.double().sum().item())
)";

constexpr const char* graphed_gather = R"(
import torch
torch.manual_seed(1)
table = torch.rand(6 << 20, device="cuda")
ids = torch.randint(len(table), (32 << 20,), device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    table += 1
    out = torch.gather(table, 0, ids)
    table *= 0.5
for _ in range(3):
    graph.replay()
print("sum", out.double().sum().item())
)";

class GpuProgram : public GpuTest, protected Scratch {
 protected:
  Words built_app(const std::string& scenario, const std::string& exit_code = "0", Words flags = {}) {
    if (flags.empty()) flags = {"-lineinfo", "-arch=" + arch_name(gpu().arch)};
    flags.insert(flags.end(), {source_file("tests/data/programs/app.cu"), "-o", path("app")});
    const ProcessResult built = ToolkitProgram::nvcc().run(flags);
    EXPECT_EQ(built.exit_code, 0) << built.errors;
    return {path("app"), scenario, exit_code};
  }

  // Our own output comes after all of the program's, which must be what it prints alone.
  ProcessResult around(Words command, const Words& user_program) {
    const ProcessResult& alone = alone_ ? *alone_ : alone_.emplace(run_process(user_program));
    EXPECT_THAT(alone.output, StartsWith("sum ")) << alone.errors;
    command.emplace_back("--");
    command.insert(command.end(), user_program.begin(), user_program.end());
    const ProcessResult result = cacheprobe_on_gpu(command);
    EXPECT_THAT(result.output, StartsWith(alone.output)) << result.errors;
    return result;
  }

  PointResult only_point(const ProcessResult& result, int exit_code = 0) {
    EXPECT_EQ(result.exit_code, exit_code) << result.output << result.errors;
    return load_result(path("result.json")).experiments.at(0).points.at(0);
  }

  // A gather's streams push its table out of L2, so some hint wins. Returns what `tune` printed.
  std::string tune_and_apply(const std::string& kernel, const Words& user_program) {
    const ProcessResult tuned = around({"tune", "--kernel", kernel, "--json", path("tuned.json")}, user_program);
    EXPECT_EQ(tuned.exit_code, 0) << tuned.output << tuned.errors;
    EXPECT_EQ(load_result(path("tuned.json")).experiments.at(0).tuning.value().output, "identical");
    const ProcessResult applied = around({"apply", path("tuned.json")}, user_program);
    EXPECT_THAT(applied.output, testing::ContainsRegex(" tuned\n")) << tuned.output << applied.errors;
    return tuned.output;
  }

  void capture_and_replay(const std::string& kernel, const Words& user_program) {
    const ProcessResult captured = around({"capture", "--kernel", kernel, "-o", path("launch")}, user_program);
    ASSERT_EQ(captured.exit_code, 0) << captured.errors;
    const PointResult point =
        only_point(cacheprobe_on_gpu({"run", path("launch/kernel.toml"), "--json", path("result.json")}));
    EXPECT_EQ(point.cross_checks.at(0).outcome, Outcome::pass) << describe(point);
  }

  std::uintmax_t captured_bytes() {
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(path("launch"))) bytes += entry.file_size();
    return bytes;
  }

 private:
  std::optional<ProcessResult> alone_;
};

TEST_F(GpuProgram, ReplaysTheStoredSampleAndRefusesALaunchThatComputesSomethingElse) {
  const std::string config = source_file("tests/data/formats/capture-1/kernel.toml");
  EXPECT_GT(value(only_point(cacheprobe_on_gpu({"run", config, "--json", path("result.json")})), "time_us"), 0);
  const ProcessResult half =
      cacheprobe_on_gpu({"run", config, "--set=launch.threads=16", "--json", path("result.json")});
  EXPECT_THAT(describe(only_point(half, 1)), HasSubstr("does not write what the launch wrote in its program"));
}

TEST_F(GpuProgram, GivesTheKnownAnswersByLineAndKeepsTheExitCode) {
  need(Counters::cupti);
  if (IsSkipped() || HasFatalFailure()) return;
  const PointResult point =
      only_point(around({"profile", "--kernel", "hot", "--json", path("result.json")}, built_app("known", "7")), 7);
  EXPECT_EQ(point.by_access.at(0).label(), "known.cu:7 load hot");
  EXPECT_EQ(value(point, "hot.l2_read_sectors"), 512);
  EXPECT_EQ(value(point, "cold.l2_read_sectors"), 8192);
  EXPECT_EQ(load_result(path("result.json")).program.size(), 2U);
}

TEST_F(GpuProgram, GivesTheKnownAnswersByBufferWithNoPtx) {
  need(Counters::cupti);
  if (IsSkipped() || HasFatalFailure()) return;
  const Words app = built_app("known", "0", {formatted("-gencode=arch=compute_{0},code=sm_{0}", gpu().arch)});
  const PointResult point = only_point(around({"profile", "--kernel", "hot", "--json", path("result.json")}, app));
  EXPECT_EQ(*find_param(point.params, "kernel.file"), Value("kernel.cubin"));
  EXPECT_EQ(value(point, "arg0.l2_read_sectors"), 512);
  EXPECT_EQ(value(point, "arg1.l2_read_sectors"), 8192);
}

TEST_F(GpuProgram, GivesALaunchWithAWindowItsHitRatesAsAWhole) {
  need(Counters::cupti);
  if (IsSkipped() || HasFatalFailure()) return;
  const PointResult point = only_point(
      cacheprobe_on_gpu({"profile", "--launch", "3", "--json", path("result.json"), "--",
                         built_file("stand_in_program"), "launches", stand_in_image(*this, "fatbin", gpu().arch)}));
  EXPECT_LT(value(point, "l2_hit_rate"), 0.1);
  EXPECT_THAT(point.by_access.at(0).metrics.absent.at("l2_hit_rate"), HasSubstr("access policy window"));
}

TEST_F(GpuProgram, KeepsOnlyTheMemoryThatALaunchReaches) {
  capture_and_replay("hot_and_cold", built_app("known"));
  EXPECT_LT(captured_bytes(), 8U << 20U);
}

// It reads two places 400 MiB apart, of 6 GiB.
TEST_F(GpuProgram, KeepsOnlyAPieceOfALargeAllocation) {
  capture_and_replay("far_apart", built_app("arena"));
  EXPECT_GT(captured_bytes(), 400U << 20U);
  EXPECT_LT(captured_bytes(), 1200U << 20U);
}

TEST_F(GpuProgram, ReplaysPointersInMemoryAndConstantsOfAChildProcess) {
  const Words app = built_app("pointers");
  capture_and_replay("through_pointers", {"sh", "-c", R"("$0" pointers 0; exit)", app.front()});
}

TEST_F(GpuProgram, NamesALaunchThatWaitsForTheHost) {
  const ProcessResult result = around({"profile", "--kernel", "until", "--time-limit", "1"}, built_app("waits"));
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.errors, testing::AllOf(HasSubstr("until_told"), HasSubstr("not captured")));
}

TEST_F(GpuProgram, TunesAndAppliesCudaCpp) {
  const Words app = built_app("gather");
  EXPECT_THAT(tune_and_apply("gather", app), HasSubstr("gather.cu:"));
  EXPECT_THAT(around({"apply", "--baseline", path("tuned.json")}, app).output, HasSubstr("baseline"));
}

class GpuPythonProgram : public GpuProgram {
 protected:
  void SetUp() override {
    GpuProgram::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    static const bool has_them = run_process({"sh", "-c", "python3 -c 'import torch, triton'"}).exit_code == 0;
    if (!has_them) GTEST_SKIP() << "python3 has no PyTorch and Triton";
  }

  // Each of these kernels has 256 MiB of indices, of which every sector is read from DRAM once.
  void expect_indices_to_miss(const std::string& kernel, const Words& user_program) {
    const PointResult point =
        only_point(around({"profile", "--kernel", kernel, "--json", path("result.json")}, user_program));
    if (point.method != Method::counters) return;
    const auto misses_its_bytes = [](const BufferResult& buffer) {
      const Metric* missed = buffer.metrics.find("l2_miss_bytes");
      return missed != nullptr && std::abs(missed->value / (256 << 20) - 1) < 0.05;
    };
    EXPECT_TRUE(std::ranges::any_of(point.by_buffer, misses_its_bytes)) << describe(point);
  }
};

TEST_F(GpuPythonProgram, WorksOnPyTorchInEagerMode) {
  const Words script{"python3", file("eager.py", eager_gather)};
  expect_indices_to_miss("gather", script);
  capture_and_replay("gather", script);
  tune_and_apply("gather", script);
}

TEST_F(GpuPythonProgram, WorksOnAKernelThatRunsOnlyInAGraph) {
  expect_indices_to_miss("gather", {"python3", file("graphed.py", graphed_gather)});
}

TEST_F(GpuPythonProgram, WorksOnTriton) {
  const Words script{"python3", file("lookup.py", triton_gather)};
  expect_indices_to_miss("scaled_lookup", script);
  capture_and_replay("scaled_lookup", script);
  EXPECT_THAT(tune_and_apply("scaled_lookup", script), HasSubstr("lookup.py:"));
}

}  // namespace
}  // namespace cacheprobe::test
