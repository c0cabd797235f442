#include "code/audit/inspect.h"
#include "core/result/signature.h"
#include "core/support/decimal.h"
#include "core/support/text.h"
#include "cuda/toolkit.h"
#include "helpers.h"
#include "results/compare/compare.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;

// Each row is "POLICY ARGUMENT LINE COUNT" of a load, with - for what is not known.
RunResult kernel_with_loads(const std::string& name, const std::vector<std::string>& rows) {
  PointResult point;
  point.params = {{"kernel", name}};
  point.method = Method::audit_only;
  point.status = Status::pass;
  point.audit.verdict = Verdict::ok;
  for (const std::string& row : rows) {
    const std::vector<std::string> words = split(row, ' ');
    const std::vector<std::string> policy = split(words[0], '+');
    const AccessFacts facts{.op = "load",
                            .space = "global",
                            .bytes = 4,
                            .policy = policy[0],
                            .source = words[2] == "-" ? "" : "k.cu:" + words[2],
                            .count = leading_integer<int>(words[3]).value(),
                            .argument = words[1] == "-" ? "" : words[1]};
    point.audit.accesses.push_back(
        {"ld", "LDG." + policy[0], Verdict::ok, "", 0, policy.size() > 1 ? policy[1] : "", facts});
  }
  RunResult run{.kind = ResultKind::code};
  run.conditions.method = Method::audit_only;
  run.experiments = {{"k.cu", "", "", {"sm_90", 90}, {}, {"kernel"}, {}, {point}}};
  return run;
}

Drift drift_of_loads(const std::vector<std::string>& old, const std::vector<std::string>& now,
                     const std::string& old_name = "k(int*, int*)", const std::string& name = "k(int*, int*)") {
  const Drift worst = compare_results(kernel_with_loads(old_name, old), kernel_with_loads(name, now), 0, false).worst;
  return std::max(worst, Drift::changed);
}

TEST(LostHint, IsFoundInOneAccessOfSeveral) {
  EXPECT_EQ(drift_of_loads({"nc arg0 3 1", "nc arg1 4 1"}, {"default arg0 7 1", "nc arg1 9 1"}), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 1", "cs arg1 - 1"}, {"cs arg0 - 1", "nc arg1 - 1"}), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 2"}, {"nc arg0 - 1", "default arg0 - 1"}), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 9 1", "cs arg0 10 1"}, {"cs arg0 10 1", "nc arg0 11 1"}), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 3 1", "nc arg0 4 1"}, {"nc arg0 3 4", "default arg0 4 4"}), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 3 1", "nc arg1 4 1"}, {"nc arg1 4 1", "default - 3 1"}), Drift::worse);
}

TEST(LostHint, IsInDoubtWhereAccessesThroughUnknownPointersMayHaveChangedPlaces) {
  const std::vector<std::string> old{"cs - 3 1", "default - 4 1"};
  EXPECT_EQ(drift_of_loads(old, {"default - 3 1", "cs - 4 1"}), Drift::worse);
  EXPECT_EQ(drift_of_loads(old, {"default - 7 1", "cs - 8 1"}), Drift::unchecked);
  EXPECT_EQ(drift_of_loads(old, {"cs - 7 1", "default - 8 1"}), Drift::changed);
}

TEST(LostHint, IsAnyPartOfAPolicyButNoAdditionToOne) {
  const auto drift = [](const std::string& old, const std::string& now) {
    return drift_of_loads({old + " arg0 - 1"}, {now + " arg0 - 1"});
  };
  EXPECT_EQ(drift("nc.L1::no_allocate", "nc"), Drift::worse);
  EXPECT_EQ(drift("default+L2::evict_last", "default"), Drift::worse);
  EXPECT_EQ(drift("nc+L2::evict_last", "nc+L2::evict_first"), Drift::worse);
  EXPECT_EQ(drift("nc", "nc.L2::128B+L2::evict_last"), Drift::changed);
  EXPECT_EQ(drift("default", "cg"), Drift::changed);
}

TEST(LostHint, IsNotLessUnrollingNorMovedLinesNorANewAccess) {
  EXPECT_EQ(drift_of_loads({"nc arg0 - 8", "default arg1 - 8"}, {"nc arg0 - 1", "default arg1 - 2"}), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 4", "default arg0 - 4"}, {"nc arg0 - 1", "default arg0 - 1"}), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 8", "default arg0 - 1"}, {"nc arg0 - 1", "default arg0 - 1"}), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 3 8", "cg arg0 5 1"}, {"nc arg0 5 1", "cg arg0 7 4"}), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 3 1", "cs arg1 4 1"}, {"cs arg1 3 1", "nc arg0 4 1"}), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 3 1"}, {"default arg0 3 1", "nc arg0 4 1"}), Drift::changed);
}

TEST(LostHint, IsFollowedThroughNewParametersAndFields) {
  const std::vector<std::string> old{"nc arg0 - 1", "default arg1 - 1"};
  for (const std::string name : {"k(long, int*, int*)", "k", "void k<2>(long, int*, int*)"}) {
    EXPECT_EQ(drift_of_loads(old, {"nc arg1 - 1", "default arg2 - 1"}, "k(int*, int*)", name), Drift::changed);
    EXPECT_EQ(drift_of_loads(old, {"default arg1 - 1", "nc arg2 - 1"}, "k(int*, int*)", name), Drift::worse);
  }
  EXPECT_EQ(drift_of_loads({"nc arg0 - 1", "cs arg0+8 - 1"}, {"nc arg0+8 - 1", "cs arg0+16 - 1"}, "k(P)", "k(P)"),
            Drift::changed);
  const std::vector<std::string> now{"nc arg0 - 1", "default arg1 - 1"};
  EXPECT_EQ(drift_of_loads({"nc arg0 - 1"}, now, "k(int*)", "k(int*, float*)"), Drift::changed);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 1"}, now, "k(int*)", "k(float*, int*)"), Drift::worse);
  EXPECT_EQ(drift_of_loads({"nc arg0 - 1"}, now, "k(int*)", "k(int*, int*)"), Drift::unchecked);
  EXPECT_EQ(drift_of_loads(old, {"default arg0 - 1", "nc arg1 - 1"}, "k(int*, float*)", "k(float*, int*)"),
            Drift::changed);
  EXPECT_EQ(drift_of_loads(old, old, "k(int*, float*)", "k(float*, int*)"), Drift::worse);
}

TEST(LostHint, IsFoundAgainstAResultThatNamesNoArguments) {
  const std::vector<std::string> old{"nc - 90 2", "default - 5 1"};
  EXPECT_EQ(drift_of_loads(old, {"nc arg0 3 1", "nc arg1 4 1", "default arg1 5 1"}), Drift::changed);
  EXPECT_EQ(drift_of_loads(old, {"nc arg0 3 1", "default arg1 5 1"}), Drift::changed);
  EXPECT_EQ(drift_of_loads(old, {"nc arg0 3 1", "default arg1 4 1", "default arg1 5 1"}), Drift::worse);
}

TEST(LostHint, IsNotASpillNorALoadOfTheCompilersLibrary) {
  RunResult before = kernel_with_loads("k(int*)", {"default arg0 3 1", "lu - 3 1", "nc - 3 1"});
  std::vector<AccessAudit>& accesses = before.experiments[0].points[0].audit.accesses;
  accesses[1].facts->space = "local";
  accesses[2].facts->library = true;
  EXPECT_EQ(compare_results(before, kernel_with_loads("k(int*)", {"default arg0 3 1"}), 0, false).worst,
            Drift::changed);
}

TEST(LostHint, FailsTheCommandForSourcePtxAndBinaries) {
  SKIP_IF_EMULATED();
  const Scratch scratch;
  const std::string kernel = R"(
__device__ void prefetch(const float* p) { asm volatile("prefetch.global.L2 [%0];" : : "l"(p)); }
__global__ void sum(const float* a, const float* b, float* out, int n) {
  float s = a[n];
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += 32) s += __ldg(a + i) * __ldg(b + i);
  prefetch(a + 2 * n);
  prefetch(b + n);
  out[threadIdx.x] = s;
})";
  const auto verified = [&](const std::string& name, const std::map<std::string, std::string>& edits) {
    std::string source = kernel;
    for (const auto& [from, to] : edits) source.replace(source.find(from), from.size(), to);
    scratch.file(name + ".cu", source);
    std::string stem = scratch.path(name);
    const std::string nvcc = find_toolkit_file("CACHEPROBE_NVCC", {"nvcc"}, "nvcc");
    EXPECT_EQ(run_process({nvcc, "-arch=sm_90", "-ptx", stem + ".cu", "-o", stem + ".ptx"}).exit_code, 0);
    EXPECT_EQ(run_process({nvcc, "-arch=sm_90", "-cubin", stem + ".ptx", "-o", stem + ".cubin"}).exit_code, 0);
    for (const char* ending : {".cu", ".ptx", ".cubin"})
      EXPECT_EQ(cacheprobe({"verify", stem + ending, "--json", stem + ending + ".json"}).exit_code, 0);
    return stem;
  };
  const std::string old = verified("old", {});
  const std::map<std::string, int> exit_codes{
      {verified("harmless", {{"unroll 8", "unroll 1"}, {"sum(", "sum(long flags,\n"}}), 0},
      {verified("no-ldg", {{"unroll 8", "unroll 1"}, {"sum(", "sum(long flags,\n"}, {"__ldg(b", "*(b"}}), 1},
      {verified("no-prefetch", {{"prefetch(b + n);", ""}}), 1}};
  for (const auto& [now, exit_code] : exit_codes) {
    for (const std::string ending : {".cu.json", ".ptx.json", ".cubin.json"}) {
      const ProcessResult result =
          cacheprobe({"compare", std::string(old).append(ending), std::string(now).append(ending), "--strict"});
      EXPECT_EQ(result.output.find("1 worse") != std::string::npos, exit_code == 1) << result.output;
      EXPECT_EQ(result.exit_code, exit_code) << result.output << result.errors;
    }
  }
}

TEST(LostHint, FollowsAnAccessThroughOnePointerByItsLoopAndItsAddress) {
  SKIP_IF_EMULATED();
  const Scratch scratch;
  const auto drift_of = [&](const std::string& before, const std::string& after) {
    const auto verified = [&](const std::string& body) {
      const std::string head = "__global__ void k(const float* x, float** p, float** q, float* y, int n) {\n";
      return inspect_code(
          {.files = {scratch.file("k.cu", head + "int i = threadIdx.x; float s = 0;\n" + body + "y[i] = s; }")},
           .archs = {"sm_90"}});
    };
    return std::max(compare_results(verified(before), verified(after), 0, false).worst, Drift::changed);
  };
  const std::string loop = "for (int k = i; k < n; k += 256) s += ";
  EXPECT_EQ(drift_of(loop + "__ldcs(x + k);\ns += x[n];\n", "s = __ldcs(x + n);\n" + loop + "x[k];\n"), Drift::worse);
  EXPECT_EQ(drift_of("s = 2 * __ldcs(x + i) + x[n + i];\n", "s = 2 * x[i] + __ldcs(x + n + i);\n"), Drift::worse);
  EXPECT_EQ(drift_of("s = 2 * __ldcs(p[0] + i);\ns += q[0][i];\n", "s = 2 * p[0][i];\ns += __ldcs(q[0] + i);\n"),
            Drift::worse);
  EXPECT_EQ(drift_of("s = __ldcs(x + i);\ns *= x[n];\n", "s = x[n];\ns *= __ldcs(x + i);\n"), Drift::changed);
}

TEST(ReadOnlyLoads, MayBeMergedAndNarrowedWhereAnIntrinsicMakesThem) {
  SKIP_IF_EMULATED();
  const Scratch scratch;
  const std::string source = R"(
      __global__ void k(const float* x, const long long* rows, float* y) {
        const int row = __ldg(rows + threadIdx.x);
        y[row] = __ldg(x + row) + __ldg(x + row + 1);
        y[row + 1] = __ldg(x + row + 1) + __ldg(x + row + 2);
      })";
  const RunResult run = inspect_code({.files = {scratch.file("k.cu", source)}, .archs = {"sm_90"}});
  EXPECT_EQ(run.experiments.at(0).points.at(0).status, Status::pass);
}

TEST(KernelSignature, IsSplitOutsideBrackets) {
  const Signature signature = signature_of(
      {{"kernel", "void (anonymous namespace)::k<(Mode)1, P<a, b> >(P<a, b>, void (*)(int, int), float*)"}});
  EXPECT_EQ(signature.function, "(anonymous namespace)::k");
  EXPECT_THAT(signature.parameters, ElementsAre("P<a, b>", "void (*)(int, int)", "float*"));
}

}  // namespace
}  // namespace cacheprobe::test
