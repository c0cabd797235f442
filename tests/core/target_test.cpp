#include "core/target/catalogue.h"
#include "core/target/target_file.h"
#include "helpers.h"

namespace cacheprobe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string sample() { return read_file(source_file("tests/data/formats/target-1.toml")); }

// The sample is never edited: it stands for the files that users keep.
TEST(TargetFile, Schema1OpensWhole) {
  const Target target = parse_target(sample(), "sample.toml");
  EXPECT_EQ(target.arch, 86);
  EXPECT_EQ(target.l2_bytes, 3U << 20U);
  EXPECT_EQ(target.usable_l1_bytes.at(50), 60U << 10U);
  EXPECT_EQ(target.l1_latency_cycles, 33.5);
  EXPECT_EQ(target_file_text(target), sample());
}

TEST(TargetFile, NamesTheLineAndTheCauseOfAMistake) {
  const auto error = [](const std::string& from, const std::string& to) {
    std::string text = sample();
    text.replace(text.find(from), from.size(), to);
    return input_error([&] { return parse_target(text, "mine.toml"); });
  };
  EXPECT_THAT(error("sms =", "smss ="), AllOf(HasSubstr("mine.toml:6:"), HasSubstr("did you mean `sms`?")));
  EXPECT_THAT(error("sms = 10", ""), HasSubstr("sms: it is missing"));
  EXPECT_THAT(error("sms = 10", "sms = 0"), HasSubstr("out of range"));
  EXPECT_THAT(error("line_bytes = 128", "line_bytes = 96"), HasSubstr("power of two"));
  EXPECT_THAT(error("line_bytes = 128", "sms = 3"), HasSubstr("both measured and documented"));
  EXPECT_THAT(error("100KiB", "200KiB"), HasSubstr("more than l1_bytes"));
  EXPECT_THAT(error("sm_86", "ampere"), HasSubstr("mine.toml:3:"));
  EXPECT_THAT(error("schema = 1", "schema = 2"), HasSubstr("a later cacheprobe"));
}

TEST(Catalogue, FillsInWhatTheDriverDoesNotTell) {
  const Target hopper = completed_target({"Another Hopper", 90, 114, 2048, 32, 256U << 10U, 50U << 20U});
  EXPECT_EQ(hopper.sms, 114U);
  EXPECT_EQ(hopper.l2_partitions, 2U);
  EXPECT_EQ(hopper.dram_fetch_bytes, 64U);
  EXPECT_EQ(completed_target({"An Ampere", 86, 82, 1536, 16, 128U << 10U, 6U << 20U}).l2_partitions, 1U);
  EXPECT_EQ(reference_target(120).arch, 120);
}

}  // namespace
}  // namespace cacheprobe::test
