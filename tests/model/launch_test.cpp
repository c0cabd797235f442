// Drives the model from written lists of requests, with no config, as a recorded trace would.
#include <gmock/gmock.h>

#include "core/target/catalogue.h"
#include "model/model.h"

namespace cacheprobe::test {
namespace {

using ::testing::FieldsAre;

// One instruction for one line. With no sectors, the step is empty.
struct ListedStep {
  std::uint32_t access = 0;
  model::LineRequest request = {};
};

// A list of steps for the one warp of each block.
class ListedRequests : public model::RequestSource {
 public:
  explicit ListedRequests(std::vector<std::vector<ListedStep>> blocks) : blocks_(std::move(blocks)) {}

  [[nodiscard]] std::uint64_t steps(model::WarpId warp) const override { return list_of(warp).size(); }

  [[nodiscard]] std::span<const model::WarpInstruction> requests(model::WarpId warp, std::uint64_t step) override {
    const ListedStep& listed = list_of(warp).at(static_cast<std::size_t>(step));
    instruction_ = {.access = listed.access, .threads = 1, .lines = {&listed.request, 1}};
    return {&instruction_, listed.request.sectors != 0 ? 1U : 0U};
  }

  [[nodiscard]] double footprint(std::size_t /*access*/, std::uint32_t /*bytes*/) const override {
    throw std::logic_error("a launch this short is not sampled");
  }

 private:
  [[nodiscard]] const std::vector<ListedStep>& list_of(model::WarpId warp) const {
    return blocks_.at(static_cast<std::size_t>(warp.block));
  }

  std::vector<std::vector<ListedStep>> blocks_;
  model::WarpInstruction instruction_;
};

// On an A100 that fetches single sectors. Access 0 is a plain load, and access 1 is a .cg load.
std::vector<model::StreamPrediction> replayed(const std::vector<std::vector<ListedStep>>& blocks, std::uint64_t sms) {
  Target target = load_target("a100");
  target.sms = sms;
  const Access cg{.policy = parse_policy("cg"), .type = {}};
  model::LaunchDescription launch{.blocks = blocks.size(), .l2_fetch_bytes = 32};
  launch.phases.push_back({.blocks = blocks.size(),
                           .steps = 4,
                           .accesses = {{.stream = 0}, {.behaviour = model::behaviour_of(cg, 80), .stream = 1}},
                           .source = std::make_unique<ListedRequests>(blocks)});
  return model::predict(launch, target).streams;
}

// The fields are L1's sectors and hits, L2's sectors and hits, and the bytes read from and written to DRAM.
TEST(ModelInput, AListOfRequestsHasItsKnownAnswer) {
  // The second load hits on one of its two sectors. The .cg load hits in L2 and invalidates the line, so the last load
  // finds its sector in L2 alone.
  const auto streams = replayed({{{0, {7, 0b0011}}, {0, {7, 0b0110}}, {1, {7, 0b0001}}, {0, {7, 0b0010}}}}, 1);
  EXPECT_THAT(streams.at(0), FieldsAre(5, 1, 4, 1, 96, 0));
  EXPECT_THAT(streams.at(1), FieldsAre(1, 0, 1, 1, 0, 0));
}

TEST(ModelInput, BlocksMayBeIdleOrUnequalAndStepsMayBeEmpty) {
  const ListedStep load{.access = 0, .request = {7, 0b1111}};
  const std::vector<std::vector<ListedStep>> blocks{{load, {}, load}, {}, {{}, {}, {}, load}};
  EXPECT_THAT(replayed(blocks, 1).at(0), FieldsAre(12, 8, 4, 0, 128, 0)) << "the blocks take turns on one L1";
  EXPECT_THAT(replayed(blocks, 3).at(0), FieldsAre(12, 4, 8, 4, 128, 0)) << "each block has its own L1";
}

}  // namespace
}  // namespace cacheprobe::test
