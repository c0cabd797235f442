// Gathers of rows, matrices, shared streams and streams with a pace of their own, held to the manual's words.
#include <random>
#include <set>

#include "core/support/text.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/predict.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using std::uint64_t;
using testing::HasSubstr;

// Deals out the places one by one, with no arithmetic in common with the kernels.
std::vector<std::pair<uint64_t, uint64_t>> places_in_order(const MatrixShape& shape, uint64_t blocks) {
  const uint64_t rows = blocks / shape.grid_columns;
  const std::array group_of{uint64_t{1}, rows, shape.group_rows};
  const uint64_t group = group_of.at(static_cast<std::size_t>(shape.order));
  std::vector<std::pair<uint64_t, uint64_t>> places;
  for (uint64_t top = 0; top < rows; top += group) {
    for (uint64_t column = 0; column < shape.grid_columns; ++column) {
      for (uint64_t row = top; row < std::min(rows, top + group); ++row) places.emplace_back(column, row);
    }
  }
  return places;
}

// One stream, a thread and a step at a time.
class StreamByHand {
 public:
  StreamByHand(const Point& point, const Stream& stream)
      : launch_(point.launch),
        stream_(stream),
        at_(stream.addresses),
        own_(schedule_of(point.phases().front(), stream)) {
    if (at_.pattern == matrix_pattern) places_ = places_in_order(at_.matrix, launch_.blocks);
    // A plain zipf stream with an element for each record makes the same draws.
    Addresses draws = at_;
    draws.stride = at_.record;
    draws.offset = 0;
    draws_.emplace(draws, own_);
  }

  // The offsets that a warp asks for in a step of the phase.
  [[nodiscard]] std::vector<uint64_t> request(uint64_t block, uint64_t warp, uint64_t step) const {
    std::vector<uint64_t> offsets;
    if (step % stream_.every != 0) return offsets;
    for (uint64_t thread = 32 * warp; thread < std::min(launch_.threads, 32 * warp + 32); ++thread) {
      const uint64_t k = (step / stream_.every * launch_.blocks + block) / stream_.share * launch_.threads + thread;
      if (k < own_.accesses) offsets.push_back(at_.offset + place_of(k % at_.accesses));
    }
    return offsets;
  }

 private:
  [[nodiscard]] uint64_t place_of(uint64_t k) const {
    const uint64_t in_record = at_.record / at_.stride;
    if (at_.pattern == Pattern::zipf) return draws_->offset_at(k / in_record) + k % in_record * at_.stride;
    if (at_.indices) {
      const auto entry = static_cast<std::size_t>(k / in_record % at_.indices->entries.size());
      return at_.indices->entries[entry] * at_.record + k % in_record * at_.stride;
    }
    if (at_.pattern != matrix_pattern) return k % at_.elements() * at_.stride;
    const MatrixShape& shape = at_.matrix;
    const uint64_t step = k / launch_.threads / launch_.blocks;
    auto [across, down] = places_.at(static_cast<std::size_t>(k / launch_.threads % launch_.blocks));
    const uint64_t byte = (step * launch_.threads + k % launch_.threads) * at_.width;
    const uint64_t tile = byte / (shape.tile_width * shape.tile_rows);
    if (shape.walk == TileWalk::across) across = tile;
    if (shape.walk == TileWalk::down) down = tile;
    const uint64_t row =
        down % (at_.size / shape.pitch / shape.tile_rows) * shape.tile_rows + byte / shape.tile_width % shape.tile_rows;
    return row * shape.pitch + across % (shape.pitch / shape.tile_width) * shape.tile_width + byte % shape.tile_width;
  }

  Launch launch_;
  Stream stream_;
  Addresses at_;
  Schedule own_;
  std::vector<std::pair<uint64_t, uint64_t>> places_;
  std::optional<Walk> draws_;
};

std::string random_extended_stream(std::mt19937& random, bool is_matrix) {
  const auto up_to = [&](unsigned most) { return 1 + static_cast<unsigned>(random() % most); };
  const unsigned width = up_to(2) == 1 ? 4 : 16;
  const bool bulk = width == 16 && up_to(3) == 1;
  std::string text = formatted("[[stream]]\ntype = '{}'\nop = '{}'\noffset = {}\nevery = {}\nwrap = {}\n",
                               width == 4 ? "u32" : "uint4", bulk ? "cp.async.bulk" : "load", width * (up_to(3) - 1),
                               up_to(2) == 1 ? 1 : up_to(4), up_to(3) > 1);
  const unsigned elements = up_to(2) == 1 ? 8 * up_to(8) : up_to(40);
  if (is_matrix) {
    const unsigned rows = up_to(2) == 1 ? 4 : up_to(5);
    const unsigned pitch = width * (elements * up_to(3) + 8 * (up_to(2) - 1));
    return text + formatted("pattern = 'matrix'\nwalk = '{}'\ntile_width = {}\ntile_rows = {}\npitch = {}\nsize = {}\n",
                            name_of(static_cast<TileWalk>(up_to(3) - 1)), width * elements, rows, pitch,
                            pitch * (rows * up_to(4) + up_to(2) - 1));
  }
  text += formatted("share = {}\naccesses = {}\n", up_to(3), up_to(2) == 1 ? 32 * up_to(30) : up_to(900));
  const unsigned kind = up_to(3);
  if (kind == 1) return text + formatted("size = {}\n", width * up_to(500));
  text += formatted("record = {}\n", width * elements);
  if (kind == 2)
    return text + formatted("pattern = 'zipf'\nsize = {}\n", width * (elements * up_to(50) + up_to(3) - 1));
  return text + formatted("pattern = 'indices'\nfile = '{}'\n", source_file("tests/data/code/rows.txt").string());
}

std::string random_extended_config(std::mt19937& random) {
  const bool has_matrix = random() % 2 == 0;
  std::string streams = random_extended_stream(random, has_matrix);
  if (random() % 2 == 0) streams += random_extended_stream(random, false);
  const bool whole_warps = random() % 2 == 0 || streams.find("bulk") != std::string::npos;
  std::string text = formatted("[launch]\nblocks = {}\nthreads = {}\n", 6 * (1 + random() % 2),
                               whole_warps ? 32 * (1 + random() % 2) : 1 + random() % 70);
  if (has_matrix) {
    const auto order = static_cast<BlockOrder>(random() % 3);
    text += formatted("columns = {}\norder = '{}'\n", 1 + random() % 3, name_of(order));
    if (order == BlockOrder::grouped) text += formatted("group = {}\n", 1 + random() % 5);
  }
  return text + streams;
}

struct CountedByHand {
  uint64_t sectors = 0;
  uint64_t bytes = 0;
  std::uint32_t sum = 0;
  std::set<uint64_t> model_sectors = {};

  void add(const Stream& stream, const std::vector<uint64_t>& offsets) {
    const Addresses& at = stream.addresses;
    std::set<std::pair<uint64_t, uint64_t>> of_each_copy;
    model_sectors.clear();
    for (std::size_t lane = 0; lane < offsets.size(); ++lane) {
      of_each_copy.emplace(at.run > 0 ? lane / at.run : 0, offsets[lane] / 32);
      model_sectors.insert((modelled_address(stream.buffer) + offsets[lane]) / 32);
      for (uint64_t word = 0; word < at.width / 4; ++word)
        sum += ptx::data_word(offsets[lane] / 4 + word, buffer_salt(stream.buffer));
      EXPECT_LE(offsets[lane] + at.width, at.offset + at.size);
      const bool continues_a_copy = at.run > 0 && lane % at.run != 0;
      EXPECT_TRUE(!continues_a_copy || offsets[lane] == offsets[lane - 1] + at.width) << "lane " << lane;
    }
    EXPECT_EQ(offsets.size() % std::max<uint64_t>(1, at.run), 0U);
    sectors += of_each_copy.size();
    bytes += offsets.size() * at.width;
  }
};

std::set<uint64_t> sectors_asked_of_model(const PhaseDescription& phase, std::size_t stream, WarpId warp,
                                          uint64_t step) {
  std::set<uint64_t> sectors;
  if (step >= phase.source->steps(warp)) return sectors;
  for (const WarpInstruction& made : phase.source->requests(warp, step)) {
    const AccessDescription& access = phase.accesses.at(made.access);
    if (access.stream != stream || access.is_overhead) continue;
    for (const LineRequest& request : made.lines) {
      for (unsigned sector = 0; sector < 4; ++sector) {
        if ((request.sectors >> sector & 1U) != 0) sectors.insert(4 * request.line + sector);
      }
    }
  }
  return sectors;
}

TEST(ExtendedWalk, CountsChecksumAndModelAgreeWithTheContract) {
  std::mt19937 random(5);
  for (int i = 0; i < 150; ++i) {
    const std::string text = random_extended_config(random);
    SCOPED_TRACE(text);
    const Point point = plan_of(text).points.at(0).point;
    const std::vector<Traffic> traffic = TrafficCounter().count(point);
    const LaunchDescription described = describe_launch(point);
    const uint64_t warps = point.launch.blocks * point.launch.warps();
    std::uint32_t sum = 0;
    for (const Stream& stream : point.streams) {
      const StreamByHand by_hand(point, stream);
      CountedByHand counted;
      for (uint64_t n = 0; n < make_schedule(point.phases().front()).steps() * warps; ++n) {
        const WarpId warp{.block = n % warps / point.launch.warps(), .index = n % point.launch.warps()};
        counted.add(stream, by_hand.request(warp.block, warp.index, n / warps));
        ASSERT_EQ(sectors_asked_of_model(described.phases.front(), stream.index, warp, n / warps),
                  counted.model_sectors);
      }
      ASSERT_EQ(traffic[stream.index].sectors, counted.sectors) << stream.name;
      ASSERT_EQ(traffic[stream.index].requested_bytes, counted.bytes) << stream.name;
      const uint64_t once = stream.addresses.accesses * stream.share * stream.addresses.width;
      ASSERT_TRUE(stream.wraps && point.streams.size() > 1 ? counted.bytes >= once : counted.bytes == once)
          << stream.name;
      sum += counted.sum;
    }
    ASSERT_EQ(ChecksumCalculator().expected(point, {0, 0}), sum);
  }
}

uint64_t requests_of_second(const std::string& keys) {
  const Plan plan =
      plan_of("launch = { blocks = 4, threads = 32 }\nstream = [{ size = '50KiB' }, { size = '1KiB', " + keys + " }]");
  return TrafficCounter().count(plan.points.at(0).point).at(1).instructions;
}

// The first stream makes 100 steps of 4 requests, and the second has 8 requests of its own.
TEST(ExtendedWalk, AShortStreamWrapsStopsOrWaits) {
  EXPECT_EQ(requests_of_second("wrap = true"), 400U);
  EXPECT_EQ(requests_of_second("wrap = false"), 8U);
  EXPECT_EQ(requests_of_second("wrap = false, share = 2"), 16U);
  EXPECT_EQ(requests_of_second("every = 10"), 40U);
  EXPECT_EQ(requests_of_second("every = 33"), 16U);
}

TEST(ExtendedWalk, ARecordsIndexIsReadOnceByEachWarp) {
  const Point point = point_of("", formatted("pattern = 'indices'\nrecord = 512\nfile = '{}'",
                                             source_file("tests/data/code/rows.txt").string()));
  const Addresses& at = point.streams.at(0).addresses;
  EXPECT_EQ(at.accesses, 777U * 128);
  EXPECT_EQ(at.size, (at.indices->largest + 1) * 512U);
  EXPECT_EQ(table_sectors(point.phases().front()), 777U * 4);
}

TEST(ExtendedWalk, TheGridFollowsTheMatricesAndFillTheGroups) {
  const Point product = plan_of(R"(stream = [
    { pattern = 'matrix', size = '1MiB', pitch = '1KiB', tile_rows = 128 },
    { pattern = 'matrix', size = '3MiB', pitch = '6KiB', tile_width = 256, walk = 'down' }])")
                            .points.at(0)
                            .point;
  EXPECT_EQ(product.streams.at(0).addresses.matrix.grid_columns, 24U);
  EXPECT_EQ(product.launch.blocks, 8U * 24);
  EXPECT_EQ(product.streams.at(0).addresses.accesses, 24U << 18U);
  EXPECT_EQ(product.streams.at(1).addresses.accesses, 8U * 3 << 18U);
  EXPECT_EQ(point_of("", "size = '1MiB'\nshare = 25").launch.blocks, 1050U);
}

// The sample ends long before the short stream does, and long after it in the second case.
TEST(ExtendedWalk, ASampleDoesNotExtrapolateAStreamBeyondItsEnd) {
  for (const double bytes : {0x1p24, 0x1p20}) {
    const Point point =
        plan_of(formatted("stream = [{{ size = '256MiB' }}, {{ size = {}, wrap = false }}]", bytes)).points.at(0).point;
    const Prediction prediction = predict_point(point, TrafficCounter().count(point), 100'000);
    EXPECT_THAT(prediction.sampling, HasSubstr("steps"));
    EXPECT_NEAR(prediction.streams.at(1).dram_read_bytes, bytes, 0.1 * bytes);
  }
}

TEST(ExtendedWalk, RefusesWhatMakesNoSense) {
  for (const auto& [config, cause] : std::vector<std::pair<std::string, std::string>>{
           {"stream = [{ size = '1MiB', pattern = 'matrix' }]", "a.pitch: a matrix needs"},
           {"stream = [{ size = '1MiB', pattern = 'matrix', pitch = 64 }]", "a.tile_width: a tile is wider"},
           {"stream = [{ size = '8KiB', pattern = 'matrix', pitch = 1024 }]", "the matrix has 8 rows"},
           {"stream = [{ size = '1MiB', pattern = 'matrix', pitch = 1026 }]", "a.pitch: 1,026 bytes would misalign"},
           {"stream = [{ size = '1MiB', pattern = 'matrix', pitch = 1024, stride = 8 }]", "a.stride"},
           {"launch.blocks = 9\nstream = [{ size = '1MiB', pattern = 'matrix', pitch = 1024, walk = 'down' }]",
            "no whole rows"},
           {"launch.order = 'column'\nstream = [{ size = 64 }]", "launch.order has no effect"},
           {"launch.group = 2\nstream = [{ size = '1MiB', pattern = 'matrix', pitch = 1024 }]",
            "launch.group has no effect"},
           {"stream = [{ size = 64, pitch = 64 }]", "a.pitch has no effect"},
           {"stream = [{ size = 4096, pattern = 'zipf', record = 6 }]", "a whole number of strides"},
           {"launch.blocks = 9\nstream = [{ size = 64, share = 2 }]", "make launch.blocks a multiple of 2"},
           {"launch.blocks = 1\nstream = [{ size = 64, share = 2, pattern = 'tiled' }]",
            "make launch.blocks a multiple of 2"},
           {"launch.blocks = 'cover'\nstream = [{ size = 64, every = 2 }]", "a.every: \"cover\""},
           {"launch.scope = 'block'\nstream = [{ size = 64, share = 2 }]", "all blocks share"},
           {"stream = [{ size = '1GiB', every = 1000000000 }]", "a.every: its phase would have over"},
           {"stream = [{ size = 4096, pattern = 'chase', wrap = false }]", "a.wrap: a chase"}}) {
    EXPECT_THAT(input_error([text = config] { return plan_of(text); }), HasSubstr(cause)) << config;
  }
}

}  // namespace
}  // namespace cacheprobe::test
