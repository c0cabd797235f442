// What the description of a point tells the model.
#include "experiment/streams/predict.h"

#include "helpers.h"

namespace cacheprobe::test {
namespace {

// The behaviour of the second stream, which shares the buffer of the first.
CacheBehaviour behaviour_beside(const std::string& owner, const std::string& stream) {
  const Point point = point_of("", "size = '1MiB'\n" + owner + "\n[[stream]]\nbuffer = 'a'\n" + stream);
  return describe_launch(point).phases.at(0).accesses.at(1).behaviour;
}

// How many sixteenths of the lines in one MiB of the first buffer get that priority.
double share_with(L2Priority priority, const CacheBehaviour& behaviour, std::uint64_t mebibyte = 0) {
  constexpr std::uint64_t lines = 8192;
  double count = 0;
  for (std::uint64_t i = 0; i < lines; ++i) {
    count += behaviour.l2_priority(modelled_address(0) / 128 + mebibyte * lines + i) == priority ? 1 : 0;
  }
  return 16 * count / lines;
}

TEST(DescribedLaunch, AFractionPicksLinesInSixteenthsAndLeavesTheRestPlain) {
  const CacheBehaviour behaviour = behaviour_beside("", "policy = 'cs.L2::evict_last'\nfraction = 0.3");
  EXPECT_NEAR(share_with(L2Priority::last, behaviour), 5, 0.25);
  EXPECT_NEAR(share_with(L2Priority::normal, behaviour), 11, 0.25);
}

TEST(DescribedLaunch, AWindowCoversItsAddressesWhoeverReadsThem) {
  const CacheBehaviour behaviour = behaviour_beside("persist = 0.5", "size = '2MiB'");
  EXPECT_NEAR(share_with(L2Priority::last, behaviour), 9, 0.25);
  EXPECT_NEAR(share_with(L2Priority::first, behaviour), 7, 0.25);
  EXPECT_EQ(share_with(L2Priority::normal, behaviour, 1), 16);
}

TEST(DescribedLaunch, HintsAndPrefetchesIgnoreAWindow) {
  EXPECT_EQ(share_with(L2Priority::last, behaviour_beside("persist = 1", "policy = 'cs'")), 16);
  EXPECT_EQ(share_with(L2Priority::first, behaviour_beside("persist = 1", "policy = 'L2::evict_first'")), 16);
  EXPECT_EQ(share_with(L2Priority::normal, behaviour_beside("persist = 1", "op = 'prefetch'\npolicy = 'L2'")), 16);
}

TEST(DescribedLaunch, ABypassingLoadLooksInL1OnlyIfItsLinesCanBeThere) {
  EXPECT_EQ(behaviour_beside("", "policy = 'cg'").l1, L1Priority::invalidate);
  EXPECT_EQ(behaviour_beside("op = 'store'\npolicy = 'cg'", "policy = 'lu'").l1, L1Priority::no_allocate);
  EXPECT_EQ(behaviour_beside("policy = 'cg'", "policy = 'lu'").l1, L1Priority::bypass);
}

TEST(DescribedLaunch, KnowsWhetherALoadReadsOnlyStoredBytes) {
  const auto reads_stored = [](const std::string& load) {
    return behaviour_beside("op = 'store'\ntype = 'u64'\nstride = 32\noffset = 40", load).reads_stored_bytes;
  };
  EXPECT_TRUE(reads_stored("stride = 32\noffset = 8"));
  EXPECT_TRUE(reads_stored("stride = 64\noffset = 44"));
  EXPECT_FALSE(reads_stored("stride = 32\noffset = 16"));
  EXPECT_FALSE(reads_stored("stride = 16\noffset = 8"));
}

TEST(DescribedLaunch, RegistersAndSharedMemoryLimitTheResidentBlocks) {
  const auto resident = [](const std::string& launch, const std::string& stream) {
    return describe_launch(point_of(launch, "size = '1GiB'\n" + stream)).resident_blocks;
  };
  const std::string cp_async = "op = 'cp.async'\ntype = 'uint4'";
  EXPECT_EQ(resident("", ""), 8U);
  EXPECT_EQ(resident("threads = 32", ""), 32U);
  EXPECT_EQ(resident("in_flight = 8", "type = 'uint4'"), 5U);
  EXPECT_EQ(resident("carveout = 0", cp_async), 1U);
  EXPECT_EQ(resident("carveout = 25", cp_async), 3U);
  EXPECT_EQ(describe_launch(point_of("in_flight = 2", "size = '1GiB'\n" + cp_async)).shared_bytes, 9216U);
}

}  // namespace
}  // namespace cacheprobe::test
