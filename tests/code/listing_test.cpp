// The audit on made-up listings, for shapes that a compiler does not emit on request.
#include "code/audit/audit.h"
#include "code/sass/graph.h"
#include "core/support/text.h"
#include "cuda/disassemble.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

// The stream's pointer is in R2. The argument at 0x218 is a bound, and the one at 0x21c is not.
KernelAudit audit_of(const std::vector<std::string>& lines, std::vector<int> count_by_depth = {1}, bool timed = false) {
  std::string listing =
      ".section .nv.info.k,\"\"\n//----- nvinfo : EIATTR_PARAM_CBANK\n/*0*/ .short (.L_1 - .L_0)\n/*0*/ .short 0x0210\n"
      "/*0*/ .short 0x0010\n.section .text.k,\"ax\"\n/*0*/ LDC.64 R2, c[0x0][0x210] ;\n"
      "/*0*/ ULDC.64 UR4, c[0x0][0x208] ;\n";
  for (const std::string& line : lines) listing += line.ends_with(':') ? line + "\n" : formatted("/*0*/ {} ;\n", line);
  const Access access{Op::load, Addressing::global, {}, parse_data_type("u32")};
  return audit_kernel(parse_listing(listing).at("k"), {{{access, 0, std::move(count_by_depth)}}, {{8, 12}}, timed}, 90);
}

constexpr const char* load = "LDG.E R0, desc[UR4][R2.64]";
constexpr const char* test_bound = "ISETP.NE.AND P0, PT, RZ, c[0x0][0x218], PT";
constexpr const char* test_flag = "ISETP.NE.AND P0, PT, RZ, c[0x0][0x21c], PT";

TEST(Listing, ALoadThatCannotBeReachedIsRemoved) {
  EXPECT_EQ(audit_of({load, "EXIT"}).verdict, Verdict::ok);
  EXPECT_EQ(audit_of({"EXIT", load, "EXIT"}).verdict, Verdict::removed);
  EXPECT_EQ(audit_of({formatted("@!PT {}", load), "EXIT"}).verdict, Verdict::removed);
}

TEST(Listing, ADescriptorThatCannotBeFollowedIsNotTakenForPlain) {
  EXPECT_EQ(audit_of({"S2UR UR5, SR_CTAID.X", load, "EXIT"}).verdict, Verdict::unchecked);
  EXPECT_EQ(audit_of({"UMOV UR5, 0x14f00000", load, "EXIT"}).verdict, Verdict::modifier_lost);
}

TEST(Listing, ADescriptorThatIsNoPolicyIsInvalid) {
  EXPECT_EQ(audit_of({"LDG.E R0, desc[UR1][R2.64]", "EXIT"}).verdict, Verdict::invalid_hint);
  EXPECT_THAT(audit_of({"UMOV UR4, 0x2", "UMOV UR5, URZ", load, "EXIT"}).reason, HasSubstr("constant 2 is no cache"));
}

TEST(Graph, CountsNestedLoopsAndOneThatHasTwoEntries) {
  EXPECT_THAT(loop_depths({{1}, {2}, {2, 3}, {1, 4}, {}}, 0), testing::ElementsAre(0, 1, 2, 1, 0));
  EXPECT_THAT(loop_depths({{1, 2}, {2}, {1, 3}, {}, {4, 1}}, 0), testing::ElementsAre(0, 1, 1, 0, 0));
}

TEST(Disassemble, ThrowsIfTheToolPrintsNoCode) {
  for (const char* tool : {"/bin/true", "/bin/false", "/bin/echo"})
    EXPECT_THROW(static_cast<void>(disassemble("cubin", 90, kernel_cache(), tool)), Unavailable) << tool;
}

TEST(Listing, OnlyTheBoundsMayDecideALoad) {
  EXPECT_EQ(audit_of({test_bound, "@P0 EXIT", load, "EXIT"}).verdict, Verdict::ok);
  EXPECT_EQ(audit_of({test_flag, "@P0 EXIT", load, "EXIT"}).verdict, Verdict::guarded);
  EXPECT_EQ(audit_of({test_flag, formatted("@P0 {}", load), "EXIT"}).verdict, Verdict::guarded);
  EXPECT_EQ(audit_of({test_flag, "BRA.U !P0, `(.L_end)", load, ".L_end:", "EXIT"}).verdict, Verdict::guarded);
  EXPECT_EQ(audit_of({test_flag, "@P0 BRA `(.L_join)", "NOP", ".L_join:", load, "EXIT"}).verdict, Verdict::ok);
}

TEST(Listing, FollowsAConditionThatIsParkedInARegister) {
  EXPECT_EQ(
      audit_of({test_flag, "P2R R9, PR, RZ, 0x1", test_bound, "R2P PR, R9, 0x1", "@P0 EXIT", load, "EXIT"}).verdict,
      Verdict::guarded);
}

TEST(Listing, FindsLoopsByTheirBranchesBack) {
  EXPECT_EQ(audit_of({test_bound, ".L_top:", load, "@P0 BRA `(.L_top)", "EXIT"}, {0, 1}).verdict, Verdict::ok);
  EXPECT_EQ(audit_of({test_bound, load, ".L_top:", "NOP", "@P0 BRA `(.L_top)", "EXIT"}, {0, 1}).verdict,
            Verdict::hoisted);
}

TEST(Listing, WhatCannotBeFollowedIsUncheckedWithTheReason) {
  const auto reason = [](const std::vector<std::string>& lines) {
    const KernelAudit audit = audit_of(lines);
    return audit.verdict == Verdict::unchecked ? audit.reason : "";
  };
  EXPECT_THAT(reason({load, "BRX R4 -0x10", "EXIT"}), HasSubstr("BRX"));
  EXPECT_THAT(reason({load, "STL [R1], R0", "EXIT"}), HasSubstr("spills"));
  EXPECT_THAT(reason({load, "LDG.E R0, [R8.64]", "EXIT"}), HasSubstr("no stream"));
  EXPECT_THAT(reason({load, load, "EXIT"}), HasSubstr("cannot be matched"));
  EXPECT_THAT(reason({load, ".L_top:", "BRA `(.L_top)"}), HasSubstr("never ends"));
}

TEST(Listing, ATimedLoadMustReturnBetweenTwoReadingsOfTheClock) {
  const std::string clock = "CS2R R8, SR_CLOCKLO";
  const std::string use = "IADD3 R5, R0, RZ, RZ";
  EXPECT_EQ(audit_of({clock, load, use, clock, "EXIT"}, {1}, true).verdict, Verdict::ok);
  EXPECT_EQ(audit_of({clock, load, clock, use, "EXIT"}, {1}, true).verdict, Verdict::unchecked);
  EXPECT_EQ(audit_of({load, clock, use, clock, "EXIT"}, {1}, true).verdict, Verdict::unchecked);
}

TEST(Listing, CountsTheLoadsInFlight) {
  const std::string other = "LDG.E R1, desc[UR4][R2.64+0x4]";
  EXPECT_EQ(audit_of({load, other, "IADD3 R5, R0, R1, RZ", "EXIT"}, {2}).accesses[0].in_flight, 2);
  EXPECT_EQ(audit_of({load, "IADD3 R5, R0, RZ, RZ", other, "EXIT"}, {2}).accesses[0].in_flight, 1);
}

}  // namespace
}  // namespace cacheprobe::test
