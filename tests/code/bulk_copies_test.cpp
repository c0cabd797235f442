#include "code/ptx/bulk_copies.h"

#include "helpers.h"

namespace cacheprobe::test {
namespace {

std::vector<std::string> hinted_copy(const std::vector<std::string>& pieces, const char* policy) {
  return code::with_bulk_hint(pieces, parse_policy(policy), "p");
}

TEST(BulkHint, IsAddedAcrossTheLiteralsOfAnAsmStatement) {
  EXPECT_THAT(
      hinted_copy({"@q cp.async.bulk.global", ".shared::cta.bulk_group", " [%0], [%1], 16;\\n"}, "L2::evict_last"),
      testing::ElementsAre("{ .reg .b64 p; createpolicy.fractional.L2::evict_last.b64 p, 1.0; @q cp.async.bulk.global",
                           ".shared::cta.bulk_group.L2::cache_hint", " [%0], [%1], 16, p; }\\n"));
}

TEST(BulkHint, ReplacesOrRemovesTheOneThatIsThere) {
  const std::string old = "cp.async.bulk.prefetch.tensor.2d.L2.global.L2::cache_hint [%0, {%1, %2}], %3;";
  EXPECT_EQ(hinted_copy({old}, "default").at(0), "cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];");
  EXPECT_THAT(hinted_copy({old}, "L2::evict_first").at(0),
              testing::EndsWith("1.0; cp.async.bulk.prefetch.tensor.2d.L2.global.L2::cache_hint [%0, {%1, %2}], p; }"));
}

TEST(BulkHint, NeedsExactlyOneCopyOfGlobalMemory) {
  const std::string copy = "cp.async.bulk.prefetch.L2.global [%0], 16;";
  EXPECT_THAT(hinted_copy({copy, copy}, "L2::evict_last"), testing::IsEmpty());
  EXPECT_THAT(hinted_copy({"cp.async.bulk.commit_group; ld.global.u32 %0, [%1];"}, "L2::evict_last"),
              testing::IsEmpty());
  EXPECT_EQ(hinted_copy({copy, "cp.async.bulk.wait_group 0;"}, "L2::evict_last").size(), 2U);
}

}  // namespace
}  // namespace cacheprobe::test
