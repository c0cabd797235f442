#include <bit>
#include <cmath>

#include "core/support/files.h"
#include "core/support/text.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/traffic.h"
#include "experiment/streams/walk.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::uint64_t> offsets_of(const Point& point) {
  const Schedule schedule = make_schedule(point.phases().front());
  const Walk walk(point.streams[0].addresses, schedule);
  std::vector<std::uint64_t> offsets;
  offsets.reserve(static_cast<std::size_t>(schedule.accesses));
  for (std::uint64_t k = 0; k < schedule.accesses; ++k) offsets.push_back(walk.offset_at(walk.position(k)));
  return offsets;
}

TEST(ZipfPattern, DrawsRanksInProportion) {
  constexpr double draws = 400'000;
  for (const std::uint64_t ranks : {1U, 3U, 5U, 1000U, 1U << 22U}) {
    for (const double skew : {0.0, 0.7, 1.0, 2.0}) {
      // Bin i has the ranks from 2^i up to 2^(i+1).
      std::vector<double> expected(23);
      std::vector<double> found(23);
      double total = 0;
      for (std::uint64_t rank = 1; rank <= ranks; ++rank) {
        const double weight = std::pow(rank, -skew);
        expected[std::bit_width(rank) - 1] += weight;
        total += weight;
      }
      for (const std::uint64_t offset : offsets_of(point_of(
               "", formatted("pattern = 'zipf'\nsize = {}\nskew = {}\naccesses = {}", 4 * ranks, skew, draws)))) {
        ASSERT_LT(offset / 4, ranks);
        ++found[std::bit_width(offset / 4 + 1) - 1];
      }
      for (std::size_t bin = 0; bin < found.size(); ++bin) {
        const double count = draws * expected[bin] / total;
        EXPECT_NEAR(found[bin], count, 4 * std::sqrt(count) + 0.01 * count + 1)
            << ranks << " ranks, skew " << skew << ", bin " << bin;
      }
    }
  }
}

TEST(ZipfPattern, FollowsItsSeedAndReachesEveryElement) {
  const std::string stream = "pattern = 'zipf'\nsize = 4000\nskew = 0.5\naccesses = 100000";
  const Point point = point_of("", stream);
  EXPECT_NE(offsets_of(point), offsets_of(point_of("", stream + "\nseed = 2")));
  EXPECT_EQ(pieces_touched(point.streams[0].addresses, make_schedule(point.phases().front()), 4), 1000);
}

TEST(TiledPattern, AddsTheStridesOfThreadBlockAndStep) {
  const std::string launch = "blocks = 2\nthreads = 2";
  EXPECT_THAT(offsets_of(point_of(launch,
                                  "pattern = 'tiled'\nsize = 4096\noffset = 8\naccesses = 7\nstride = "
                                  "100\nblock_stride = 1000\nstep_stride = 4")),
              ElementsAre(8, 108, 1008, 1108, 12, 112, 1012));
  EXPECT_THAT(
      offsets_of(point_of(launch, "pattern = 'tiled'\nsize = 64\naccesses = 6\nblock_stride = 0\nstep_stride = 60")),
      ElementsAre(0, 4, 0, 4, 60, 0));
  EXPECT_EQ(offsets_of(point_of(launch, "pattern = 'tiled'\nsize = 4096\nstride = 8")),
            offsets_of(point_of(launch, "size = 4096\nstride = 8")));
}

TEST(IndexPattern, ReadsItsFileFromTheConfigsFolder) {
  const TemporaryFolder folder;
  replace_file(folder.path() / "i.txt", "5 0\n9\n");
  const auto point = [&](const std::string& keys) {
    const Config config = parse_config("stream = [{ pattern = 'indices', file = 'i.txt', stride = 8" + keys + " }]",
                                       folder.path() / "c.toml");
    return make_plan(config, plan_of("stream = [{ size = 4 }]").target).points.at(0).point;
  };
  EXPECT_THAT(offsets_of(point("")), ElementsAre(40, 0, 72));
  EXPECT_EQ(point("").streams[0].addresses.size, 80U);
  EXPECT_THAT(offsets_of(point(", accesses = 5")), ElementsAre(40, 0, 72, 40, 0));
  EXPECT_EQ(table_sectors(point(", passes = 7").phases().front()), 7U);
  EXPECT_THAT(input_error([&] { return point(", size = 72"); }), HasSubstr("the file has the index 9"));
  const std::uint32_t salt = buffer_salt(0);
  EXPECT_EQ(ChecksumCalculator().expected(point(""), {0}),
            ptx::data_word(10, salt) + ptx::data_word(0, salt) + ptx::data_word(18, salt));
}

TEST(HalfWarps, MakeOneTransactionForEachSegmentAndHalveIt) {
  const auto bytes = [](std::uint64_t width, std::uint64_t offset, std::uint64_t stride) {
    std::vector<std::uint64_t> offsets;
    offsets.reserve(16);
    for (std::uint64_t lane = 0; lane < 16; ++lane) offsets.push_back(offset + lane * stride);
    const Traffic traffic = half_warp_request(offsets, width);
    return std::array{traffic.transactions, traffic.transaction_bytes, traffic.sectors};
  };
  EXPECT_THAT(bytes(4, 0, 4), ElementsAre(1, 64, 2));
  EXPECT_THAT(bytes(4, 4, 4), ElementsAre(1, 128, 3));
  EXPECT_THAT(bytes(4, 100, 4), ElementsAre(2, 32 + 64, 3));
  EXPECT_THAT(bytes(8, 16, 8), ElementsAre(2, 128 + 32, 5));
  EXPECT_THAT(bytes(8, 32, 8), ElementsAre(2, 128 + 32, 4));
  EXPECT_THAT(bytes(16, 0, 16), ElementsAre(2, 256, 8));
  EXPECT_THAT(bytes(1, 24, 1), ElementsAre(2, 64, 2));
  EXPECT_THAT(bytes(2, 16, 2), ElementsAre(1, 64, 2));
  EXPECT_THAT(bytes(4, 0, 128), ElementsAre(16, 512, 16));
}

TEST(SharedBuffer, HasItsOwnersValuesAndAnyRing) {
  const auto sum = [](const std::string& streams) {
    return ChecksumCalculator().expected(
        plan_of("launch = { blocks = 1, threads = 1 }\nstream = [" + streams + "]").points.at(0).point, {4096, 4096});
  };
  EXPECT_EQ(sum("{ size = 256 }, { buffer = 'a', phase = 2, passes = 2 }"), 3 * sum("{ size = 256 }"));
  const std::string ring = "{ size = 1024, pattern = 'chase' }";
  EXPECT_EQ(sum(ring + ", { buffer = 'a', stride = 128, phase = 2 }"), 2 * sum(ring));
  EXPECT_EQ(sum(ring + ", { buffer = 'a', stride = 128, offset = 4, phase = 2 }"),
            sum(ring) + sum("{ size = 1024, stride = 128, offset = 4 }"));
  EXPECT_THAT(no_checksum_reason(plan_of("stream = [{ size = 64 }, { buffer = 'a', op = 'store' }]").points[0].point),
              HasSubstr("rewrites"));
}

}  // namespace
}  // namespace cacheprobe::test
