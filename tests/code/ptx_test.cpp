// Reading, printing and assembling PTX.
#include "code/ptx/accesses.h"
#include "code_helpers.h"
#include "cuda/assemble.h"
#include "cuda/disassemble.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;

TEST(PtxText, FindsLabelsWithinTheirBracesAndBranchTables) {
  const PtxModule module = parse_ptx(R"(.global .u32 t[2] = {1, 2};
.func (.param .b32 r) f(.param .b32 x) {
  { L: bra L; }
  { L: @p bra L; bra end; }
  table: .branchtargets end, other;
  brx.idx i, table;
other: ld.v2.u32 {a, b}, [c+8];
end: ret;
})",
                                     "f.ptx");
  const std::vector<PtxInstruction>& code = module.functions.at("f").code;
  ASSERT_EQ(code.size(), 6U);
  EXPECT_THAT(code[0].transfer.targets, ElementsAre(0));
  EXPECT_THAT(code[1].transfer.targets, ElementsAre(1));
  EXPECT_THAT(code[2].transfer.targets, ElementsAre(5));
  EXPECT_THAT(code[3].transfer.targets, ElementsAre(5, 4));
  EXPECT_THAT(code[4].operands, ElementsAre("{a,b}", "[c+8]"));
  EXPECT_EQ(code[4].place.text(), "f.ptx:7");
}

constexpr const char* ordered_and_hinted = R"(.version 8.0
.target sm_90
.address_size 64
.entry k(.param .u64 flag, .param .u64 data) {
  .reg .b64 f, d, policy; .reg .b32 v;
  ld.param.u64 f, [flag]; ld.param.u64 d, [data];
  createpolicy.fractional.L2::evict_last.b64 policy, 0.5;
  ld.acquire.gpu.global.u32  v, /* kept? */ [f];  // Kept.
  st.global.L1::no_allocate.L2::cache_hint.u32 [d+8], v, policy;
})";

TEST(PtxAccess, KeepsItsOrderingAndItsHintAndCanBeReplaced) {
  const PtxModule module = parse_ptx(ordered_and_hinted, "k.ptx");
  const std::vector<PtxAccess> found = ptx_accesses(module.functions.at("k"), ptx_address_bases(module, "k"));
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].ordering + " " + found[0].scope + " " + found[0].access.policy.name(), "acquire gpu default");
  EXPECT_EQ(found[1].instruction->place.text() + " " + found[1].pointer.argument, "k.ptx:9 arg1");
  EXPECT_EQ(found[1].hint_source->text(), "createpolicy.fractional.L2::evict_last.b64 policy, 0.5;");
  const std::map<InstructionId, std::string> replacements{{found[0].instruction->id, "other;"}};
  EXPECT_THAT(print_ptx(module, LineTable::original, replacements),
              testing::HasSubstr("0.5;\n  other;  // Kept.\n  st."));
  EXPECT_THAT(print_ptx(module, LineTable::instruction_ids, replacements), testing::HasSubstr(".loc 1 4 0\nother;\n"));
}

TEST_F(InspectBinary, PrintsPtxBackAndEveryWayOfPrintingGivesTheSameSass) {
  const auto sass = [](const std::string& ptx) {
    const Assembly assembly = assemble(ptx, ToolkitProgram::ptxas(), {.arch = "sm_90"}, kernel_cache());
    std::map<std::string, std::string> digests;
    for (const auto& [name, function] : parse_listing(disassemble(assembly.cubin.value(), 90, kernel_cache())))
      digests[name] = code_digest(function.text);
    return digests;
  };
  for (const std::string name : {"arrays.cu", "bad-hints.cu", "correct.cu", "hints.cu", "kernels.cu"}) {
    make({nvcc, "-arch=sm_90", "-lineinfo", "-ptx", source_file("tests/data/code/" + name), "-o", path("k.ptx")});
    const PtxModule module = parse_ptx(read_file(path("k.ptx")), "");
    EXPECT_EQ(print_ptx(module), read_file(path("k.ptx"))) << name;
    std::map<InstructionId, std::string> from_fields;
    for (const auto& function : module.functions) {
      for (const PtxInstruction& instruction : function.second.code) from_fields[instruction.id] = instruction.text();
    }
    EXPECT_EQ(sass(print_ptx(module, LineTable::original, from_fields)), sass(module.text)) << name;
    EXPECT_EQ(sass(print_ptx(module, LineTable::instruction_ids)), sass(module.text)) << name;
  }
}

TEST_F(InspectBinary, AssemblesAgainOnlyIfTheCubinCouldDiffer) {
  const std::string script =
      formatted("#!/bin/sh\nprintf x >>\"$0.runs\"\nexec '{}' \"$@\"\n", ToolkitProgram::ptxas().path());
  make({"chmod", "+x", file("ptxas", script)});
  const auto runs_after = [&](const std::string& ptx, const AssemblerOptions& options) {
    EXPECT_TRUE(assemble(ptx, {"ptxas", path("ptxas")}, options, DiskCache(path("cache"))).cubin);
    return read_file(path("ptxas.runs")).size();
  };
  const std::string ptx = ordered_and_hinted;
  EXPECT_EQ(runs_after(ptx, {"sm_90"}), 1U);
  EXPECT_EQ(runs_after(ptx, {"sm_90"}), 1U);
  EXPECT_EQ(runs_after(ptx, {"sm_100"}), 2U);
  EXPECT_EQ(runs_after(ptx, {"sm_90", {"-O1"}}), 3U);
  EXPECT_EQ(runs_after(ptx + "\n", {"sm_90"}), 4U);
  file("ptxas", script + "# Another version.\n");
  EXPECT_EQ(runs_after(ptx, {"sm_90"}), 5U);
  EXPECT_EQ(cacheprobe({"verify", file("k.ptx", ptx)}, {"CACHEPROBE_CACHE_DIR=" + path("unused")}).exit_code, 0);
  EXPECT_FALSE(std::filesystem::exists(path("unused")));
}

}  // namespace
}  // namespace cacheprobe::test
