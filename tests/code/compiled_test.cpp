// The audit against the real NVRTC and nvdisasm.
#include "code/audit/audit.h"
#include "core/target/catalogue.h"
#include "cuda/disassemble.h"
#include "experiment/streams/compile.h"
#include "experiment/streams/expected.h"
#include "helpers.h"
#include "run/pipeline/kernel_set.h"
#include "run/pipeline/run.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;

class Audit : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { SKIP_IF_EMULATED(); }

  static std::vector<PointResult> verified(const std::string& text) {
    return verify_configs({config_of(text)}, {GetParam()}, kernel_cache()).experiments.at(0).points;
  }
};

INSTANTIATE_TEST_SUITE_P(, Audit, testing::Values(75, 86, 90, 120),
                         [](const testing::TestParamInfo<int>& arch) { return arch_name(arch.param); });

TEST_P(Audit, PassesEveryOpAndHintInLoopsAndPhases) {
  const std::vector<PointResult> points = verified(R"(
    stream = [{ size = 4096, type = 'uint4' }, { size = 4096, op = 'store', phase = [1, 2] }]
    case = [
      { name = 'hints', a.policy = 'nc.L2::evict_last', b.policy = 'L2::evict_first', b.fraction = 0.25 },
      { name = 'copy', a.op = 'cp.async', a.policy = ['default', 'cg.L2::evict_first.L2::128B'] },
      { name = 'prefetch', a.op = 'prefetch', a.policy = 'L1' },
      { name = 'zipf', a.pattern = 'zipf', a.policy = 'volatile', b.pattern = 'tiled' },
    ])");
  for (std::size_t i = 0; i < points.size(); ++i) {
    const bool lacking = GetParam() < 80 && i < 6;
    EXPECT_EQ(points[i].status, lacking ? Status::unsupported : Status::pass) << i << ": " << points[i].audit.reason;
  }
  if (GetParam() < 80) return;
  EXPECT_EQ(points[1].audit.accesses[0].hint, "L2::evict_last");
  EXPECT_EQ(points[1].audit.accesses[1].hint, "L2::evict_first(4/16)");
  EXPECT_EQ(points[2].audit.accesses[0].in_flight, 4);
}

TEST_P(Audit, CatchesAHintThatIsMissingOrWrong) {
  if (GetParam() < 80) GTEST_SKIP() << "cache hints need sm_80";
  const auto verdict = [&](const std::string& compiled, const std::string& expected) {
    const Kernel kernel = generate_kernel(point_of("", "size = 64\n" + compiled));
    const auto functions = parse_listing(disassemble(
        compile_source(program_source({&kernel}), GetParam(), kernel_cache()).cubin, GetParam(), kernel_cache()));
    return audit_kernel(functions.at(kernel.name), expected_of(generate_kernel(point_of("", "size = 64\n" + expected))),
                        GetParam())
        .verdict;
  };
  const std::string last = "policy = 'L2::evict_last'";
  EXPECT_EQ(verdict(last, last), Verdict::ok);
  EXPECT_EQ(verdict("", last), Verdict::modifier_lost);
  EXPECT_EQ(verdict(last, ""), Verdict::modifier_lost);
  EXPECT_EQ(verdict(last, "policy = 'L2::evict_first'"), Verdict::modifier_lost);
  EXPECT_EQ(verdict(last, last + "\nfraction = 0.5"), Verdict::modifier_lost);
}

TEST_P(Audit, PassesEveryTypeAndPatternInLoops) {
  const std::vector<PointResult> points = verified(R"(
    stream = [{ size = 4096 }, { size = 64, accesses = 77, addressing = 'generic' }, { size = 4096, op = 'store' }]
    case = [
      { name = 'bytes', a.type = ['u8', 'v4.u8'], b.pattern = 'broadcast', c.type = 'v2.u16' },
      { name = 'random', a.type = 'float4', a.pattern = 'random', b.type = 'double', c.type = 'v2.u64' },
      { name = 'chase', a.pattern = 'chase', a.type = ['u32', 'v2.u64'] },
      { name = 'wide indices', a.size = '16GiB' },
      { name = 'short of predicates', a.type = 'double2', c.type = 'float4', launch.in_flight = 16 },
    ])");
  for (const PointResult& point : points) {
    EXPECT_EQ(point.audit.verdict, Verdict::ok) << point.audit.reason;
    EXPECT_THAT(point.audit.accesses.at(1).sass, testing::StartsWith("LD.E"));
  }
  EXPECT_EQ(points.at(0).audit.accesses[0].in_flight, 4);
}

TEST_P(Audit, PassesTimedProbes) {
  const auto plan = [&](const std::string& text) { return make_plan(config_of(text), reference_target(GetParam())); };
  const std::vector<Plan> plans{
      plan(R"(
    stream = [{ size = 4096 }]
    case = [
      { name = 'held to few registers', a.type = ['u32', 'v4.u8', 'uint4'], launch.threads = 1024 },
      { name = 'with a hint', a.type = 'uint4', a.policy = 'L2::evict_last' },
      { name = 'patterns', a.pattern = ['random', 'chase', 'zipf'] },
      { name = 'copy', a.op = 'cp.async', a.policy = 'L2::evict_first' },
    ])"),
      plan("stream = [{ size = 4096, policy = 'nc' }, { size = 64, op = 'store' }, { size = 64, policy = 'cs' }]"),
      plan("stream = [{ size = 4096, op = 'prefetch' }, { buffer = 'a', phase = 2 }]")};
  KernelSet probes(points_of(plans), true);
  probes.compile(local_toolchain());
  probes.audit(local_toolchain());
  ASSERT_EQ(probes.kernels().size(), GetParam() < 80 ? 8U : 10U);
  for (const Kernel* probe : probes.kernels())
    EXPECT_EQ(probes.of(*probe).audit.verdict, Verdict::ok) << probes.of(*probe).audit.reason << probe->definition;
}

TEST_P(Audit, Knows256BitAccesses) {
  const std::vector<PointResult> points =
      verified("stream = [{ size = 4096, type = 'double4' }, { size = 4096, type = 'double4', op = 'store' }]");
  EXPECT_EQ(points.at(0).status, GetParam() >= 100 ? Status::pass : Status::unsupported);
}

TEST_P(Audit, CatchesTheClassicMistakes) {
  std::vector<std::string> verdicts;
  for (const PointResult& point : verified(R"(
    stream = [{ size = 4096 }]
    case = [
      { name = 'unused', launch.sink = 'none', a.policy = ['ca', 'cv'], launch.blocks = ['cover', 1] },
      { name = 'pointer', launch.sink = 'pointer', launch.blocks = 'cover' },
      { name = 'lost', a.policy = 'cg.nc' },
    ])"))
    verdicts.push_back(name_of(point.audit.verdict));
  EXPECT_THAT(verdicts, ElementsAre("removed", "removed", "removed", "removed", "guarded", "modifier_lost"));
}

TEST_P(Audit, TellsStreamsWithOneMnemonicApart) {
  // The store keeps alive the load before it, but not the load after it.
  const KernelAudit audit =
      verified("launch.sink = 'none'\nstream = [{ size = 64 }, { size = 64, op = 'store' }, { size = 64 }]")
          .at(0)
          .audit;
  EXPECT_EQ(audit.accesses.at(0).verdict, Verdict::ok);
  EXPECT_EQ(audit.accesses.at(2).verdict, Verdict::removed);
  EXPECT_EQ(audit.verdict, Verdict::removed);
}

// Each mistake stands beside a probe that does not make it.
constexpr const char* handwritten = R"(
  #define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out, unsigned n, unsigned flag)
  __device__ unsigned load(const unsigned* p) {
    unsigned v;
    asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(v) : "l"(p));
    return v;
  }
  __device__ uint4 load4(const unsigned* p) {
    uint4 v;
    asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(p));
    return v;
  }
  KERNEL(one_address) { *out = load(in + threadIdx.x) * 3 + load(in + threadIdx.x); }
  KERNEL(two_addresses) { *out = load(in + threadIdx.x) * 3 + load(in + threadIdx.x + n); }
  KERNEL(one_lane) { *out = load4(in + 4 * threadIdx.x).x; }
  KERNEL(all_lanes) { uint4 v = load4(in + 4 * threadIdx.x); *out = v.x + v.y + v.z + v.w; }
  #define LOOP(index) unsigned s = 0; _Pragma("unroll 1") for (unsigned i = 0; i < n; ++i) s = s * 3 + load(in + (index)); *out = s;
  KERNEL(invariant) { LOOP(threadIdx.x) }
  KERNEL(advancing) { LOOP(threadIdx.x + i) }
  KERNEL(behind_flag) { if (flag) { LOOP(threadIdx.x + i) } }
)";

TEST_P(Audit, CatchesMergedNarrowedAndHoistedLoads) {
  const auto functions = parse_listing(
      disassemble(compile_source(handwritten, GetParam(), kernel_cache()).cubin, GetParam(), kernel_cache()));
  const auto verdict = [&](const char* kernel, const char* type, std::vector<int> count_by_depth) {
    const Access access{Op::load, Addressing::global, parse_policy("nc"), parse_data_type(type)};
    const ExpectedKernel expected{{{access, 0, std::move(count_by_depth)}}, {{16, 20}}};
    return name_of(audit_kernel(functions.at(kernel), expected, GetParam()).verdict);
  };
  EXPECT_EQ(verdict("one_address", "u32", {2}), "merged");
  EXPECT_EQ(verdict("two_addresses", "u32", {2}), "ok");
  EXPECT_EQ(verdict("one_lane", "uint4", {1}), "narrowed");
  EXPECT_EQ(verdict("all_lanes", "uint4", {1}), "ok");
  EXPECT_EQ(verdict("invariant", "u32", {0, 1}), "hoisted");
  EXPECT_EQ(verdict("advancing", "u32", {0, 1}), "ok");
  EXPECT_EQ(verdict("behind_flag", "u32", {0, 1}), "guarded");
}

}  // namespace
}  // namespace cacheprobe::test
