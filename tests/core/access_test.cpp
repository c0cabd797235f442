#include "core/policy/snippet.h"
#include "core/support/text.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

TEST(Policy, HasOneNameHoweverItIsTyped) {
  for (const char* text : {"cg", ".cg", "CG", "ld.global.cg", "__ldcg", "ldcg", " cg "})
    EXPECT_EQ(parse_policy(text).name(), "cg");
  for (const char* text : {"nc", "ldg", "__ldg", "ld.global.nc"}) EXPECT_EQ(parse_policy(text).name(), "nc");
  for (const char* text : {"default", "ld", "ld.global", "st"}) EXPECT_EQ(parse_policy(text).name(), "default");
  EXPECT_EQ(parse_policy("l2::128b.L1::NO_ALLOCATE.ldg").name(), "nc.L1::no_allocate.L2::128B");
}

TEST(Policy, NamesTheRuleThatACombinationBreaks) {
  const auto error = [](const char* text) { return input_error([&] { return parse_policy(text); }); };
  EXPECT_THAT(error("ca.cg"), HasSubstr("one cache operator"));
  EXPECT_THAT(error("L2::64B.L2::128B"), HasSubstr("one `L2::` prefetch size"));
  EXPECT_THAT(error("L1::evict_last.cs"), HasSubstr("together with an `L1::` priority"));
  EXPECT_THAT(error("nc.lu"), HasSubstr("`.nc` together with `.lu`"));
  EXPECT_THAT(error("."), HasSubstr("empty"));
}

TEST(Access, IsUnsupportedBeforeItsArchitecture) {
  const Access prefetching{Op::load, Addressing::global, parse_policy("L2::256B"), parse_data_type("u32")};
  EXPECT_EQ(unsupported_reason(prefetching, 75), "L2::256B needs sm_80 or later");
  EXPECT_EQ(unsupported_reason(prefetching, 80), "");
  const Access wide{Op::load, Addressing::global, {}, parse_data_type("double4")};
  EXPECT_THAT(unsupported_reason(wide, 90), HasSubstr("sm_100"));
  EXPECT_EQ(unsupported_reason(wide, 100), "");
}

TEST(InlinePtx, NumbersItsOutputsFirst) {
  const auto of = [](Op op) {
    return inline_ptx({.op = op, .policy = parse_policy("L2::evict_last"), .type = parse_data_type("uint2")});
  };
  EXPECT_THAT(of(Op::load), HasSubstr(" {%0, %1}, [%2], policy;"));
  EXPECT_THAT(of(Op::load), HasSubstr(R"(: "=r"(v.x), "=r"(v.y) : "l"(p)))"));
  EXPECT_THAT(of(Op::store), HasSubstr(" [%0], {%1, %2}, policy;"));
  EXPECT_THAT(of(Op::prefetch), HasSubstr(" [%0];"));
  EXPECT_THAT(of(Op::cp_async), HasSubstr(" [%0], [%1], 8, policy;"));
}

TEST(DataType, TakesPtxAndCudaNames) {
  EXPECT_EQ(parse_data_type("float4").name, "v4.f32");
  EXPECT_EQ(parse_data_type("UINT4").bytes(), 16);
  EXPECT_EQ(parse_data_type("double").name, "f64");
  EXPECT_EQ(parse_data_type(".v2.u16").bytes(), 4);
}

}  // namespace
}  // namespace cacheprobe::test
