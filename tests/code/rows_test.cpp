// What the rows of a user's kernel say, and which of them fail.
#include "code_helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// "load arg1", for each row of the user's own that is not of local memory.
std::vector<std::string> rows_by_argument(const PointResult& point) {
  std::vector<std::string> rows;
  for (const AccessAudit& access : point.audit.accesses) {
    if (!access.facts->library && access.facts->space != "local")
      rows.push_back(access.facts->op + " " + access.facts->argument);
  }
  return rows;
}

void expect_known_arguments(const ExperimentResult& code) {
  const auto rows = [&](const char* kernel) { return rows_by_argument(kernel_in(code, kernel)); };
  EXPECT_THAT(rows("through_helpers"), UnorderedElementsAre("load arg1", "load arg2", "store arg3"));
  EXPECT_THAT(rows("in_a_struct"), ElementsAre("load arg1+8", "store arg1+24"));
  EXPECT_THAT(rows("byte_offsets"), ElementsAre("load arg1", "load arg2", "store arg3"));
  EXPECT_THAT(rows("loaded_pointers"), ElementsAre("load arg0", "load ", "load ", "store arg1"));
  EXPECT_THAT(rows("either_array"), ElementsAre("load ", "store arg2"));
  EXPECT_THAT(rows("in_a_variable"), ElementsAre("load &weights", "store arg0"));
}

void expect_library_apart(const PointResult& kernel) {
  EXPECT_EQ(count_in(kernel, "nc"), 0);
  EXPECT_EQ(count_in(kernel, "atomic"), 0);
  EXPECT_EQ(count_in(kernel, "library 128-bit nc load in-loop"), 3);
  EXPECT_GE(count_in(kernel, "library 32-bit nc load"), 1);
  EXPECT_EQ(count_in(kernel, "library atomic"), 1);
  EXPECT_GE(count_in(kernel, "local store"), 1);
}

TEST_F(InspectBinary, NamesEachRowsArgumentWithOrWithoutPtxAndLines) {
  const std::string source = source_file("tests/data/code/arrays.cu");
  make({nvcc, "-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_90,code=sm_90",
        "-gencode=arch=compute_120,code=sm_120", "-fatbin", source, "-o", path("bare.fatbin")});
  make({nvcc, "-arch=sm_80", "-lineinfo", "-rdc=true", "-cubin", source, "-o", path("lines.cubin")});
  std::vector<ExperimentResult> all = inspect_code({.files = {path("bare.fatbin"), path("lines.cubin")}}).experiments;
  all.push_back(inspect_code({.files = {source}, .archs = {"sm_90"}}).experiments.at(0));
  ASSERT_EQ(all.size(), 5U);
  for (const ExperimentResult& code : all) {
    SCOPED_TRACE(code.name + " on " + code.target.name);
    expect_known_arguments(code);
    expect_library_apart(kernel_in(code, "library_tables"));
    if (code.name == "bare.fatbin") continue;
    EXPECT_EQ(kernel_in(code, "through_helpers").audit.accesses.at(0).facts->source, "arrays.cu:8");
    for (const AccessAudit& access : kernel_in(code, "library_tables").audit.accesses)
      EXPECT_THAT(access.facts->source, testing::AnyOf("", "arrays.cu:37", "arrays.cu:38"));
  }
}

TEST_F(InspectBinary, NamesTheArgumentOfALoadThatIsGone) {
  const std::string source = file("gone.cu", "__global__ void k(int* a, int* b) { __ldcg(a); __ldcg(b); }");
  const PointResult kernel = inspect_code({.files = {source}}).experiments.at(0).points.at(0);
  EXPECT_EQ(kernel.audit.verdict, Verdict::removed);
  EXPECT_THAT(rows_by_argument(kernel), ElementsAre("load arg0", "load arg1"));
}

TEST(InspectSource, PassesPlainCodeAndSpinWaits) {
  const RunResult run =
      inspect_code({.files = {source_file("tests/data/code/correct.cu")}, .archs = {"sm_80", "sm_90"}});
  ASSERT_EQ(run.experiments.size(), 2U);
  for (const ExperimentResult& code : run.experiments) {
    ASSERT_EQ(code.points.size(), 8U);
    for (const PointResult& point : code.points) EXPECT_EQ(point.status, Status::pass) << point.audit.reason;
    EXPECT_EQ(count_in(kernel_in(code, "low_half"), "64-bit"), 0);
    EXPECT_EQ(count_in(kernel_in(code, "device_register"), "relaxed.sys"), 1);
    for (const char* name : {"spin_beside_a_trap", "spin_with_a_time_limit"})
      EXPECT_EQ(count_in(kernel_in(code, name), "volatile in-loop"), 1) << name;
    EXPECT_GE(count_in(kernel_in(code, "spin_entered_in_its_middle"), "volatile in-loop"), 2);
    EXPECT_GE(count_in(kernel_in(code, "stencil"), "ca.nc"), 1);
    EXPECT_EQ(count_in(kernel_in(code, "stencil"), "ca"), 0);
  }
}

TEST_F(InspectBinary, HoldsInlinePtxToItsWidthInACompilersPtxToo) {
  const std::string source = file("narrow.cu", R"(
    __global__ void typed(const long long* in, int* out) { *out = *in; }
    __global__ void inlined(const long long* in, int* out) {
      long long v;
      asm volatile("ld.global.u64 %0, [%1];" : "=l"(v) : "l"(in));
      *out = v;
    }
    __global__ void signs(const double* in, int* out) { *out = signbit(*in); })");
  make({nvcc, "-arch=sm_90", "-ptx", source, "-o", path("narrow.ptx")});
  const ExperimentResult code = inspect_code({.files = {path("narrow.ptx")}}).experiments.at(0);
  EXPECT_EQ(kernel_in(code, "typed").audit.verdict, Verdict::ok);
  EXPECT_EQ(kernel_in(code, "signs").audit.verdict, Verdict::ok);
  EXPECT_EQ(kernel_in(code, "inlined").audit.verdict, Verdict::narrowed);
}

TEST_F(InspectBinary, FailsAHintThatIsNoCachePolicy) {
  const std::string source = source_file("tests/data/code/bad-hints.cu");
  make({nvcc, "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90", "-fatbin", source, "-o",
        path("bad.fatbin")});
  const RunResult run = inspect_code({.files = {source, path("bad.fatbin")}, .archs = {"sm_80", "sm_90"}});
  ASSERT_EQ(run.experiments.size(), 4U);
  for (const ExperimentResult& code : run.experiments) {
    SCOPED_TRACE(code.name + " on " + code.target.name);
    for (const auto& [name, reason] : {std::pair("enumerator", "the constant 1 is no cache policy"),
                                       std::pair("upper_half_alone", "the constant 0x12f00000 is no cache policy"),
                                       std::pair("never_set", "which nothing writes")}) {
      EXPECT_EQ(kernel_in(code, name).status, Status::fail) << name;
      EXPECT_EQ(kernel_in(code, name).audit.verdict, Verdict::invalid_hint) << name;
      EXPECT_THAT(kernel_in(code, name).audit.reason, HasSubstr(reason));
    }
    EXPECT_EQ(kernel_in(code, "zero").status, Status::pass);
    EXPECT_EQ(kernel_in(code, "cutlass_normal").audit.accesses.at(0).hint, "L2::evict_normal");
  }
}

TEST(SourceLine, OfAnInlinedHelperIsItsCallersUnlessThatIsTheToolkits) {
  const SourceLine helper{"/home/me/utils.cuh", 3};
  EXPECT_EQ(attributed_line(helper, {"/home/me/main.cu", 9}).text(), "main.cu:9");
  EXPECT_EQ(attributed_line(helper, {"/usr/local/cuda/include/cccl/cub/agent.cuh", 9}).text(), "utils.cuh:3");
}

TEST(SourceLine, HasThePathThatWasEscaped) {
  EXPECT_EQ(unescaped_path(R"(/a/caf\303\251.cu)"), "/a/café.cu");
  EXPECT_EQ(unescaped_path(R"(/a/\346\234/254.cu)"), "/a/本.cu");
  EXPECT_EQ(unescaped_path(R"(/caf\303\251/251.cu)"), "/café/251.cu");
  EXPECT_EQ((SourceLine{unescaped_path(R"(C:\\code\\k.cu)"), 2}.text()), "k.cu:2");
}

}  // namespace
}  // namespace cacheprobe::test
