#include <nlohmann/json.hpp>

#include "core/target/catalogue.h"
#include "gpu.h"

namespace cacheprobe::test {
namespace {

// With CUPTI out of reach, as on a machine that refuses counters.
class GpuWithoutCounters : public GpuTest {
 protected:
  static ProcessResult cacheprobe(std::vector<std::string> arguments) {
    return cacheprobe_on_gpu(std::move(arguments), {"CACHEPROBE_CUPTI=/no/such/file"});
  }
};

TEST_F(GpuWithoutCounters, CharacterizeWritesATargetThatLoads) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "mine.toml";
  const ProcessResult result = cacheprobe({"characterize", "-o", file});
  ASSERT_EQ(result.exit_code, 0) << result.errors;
  const Target found = load_target(file);
  EXPECT_EQ(found.name, gpu().name);
  EXPECT_EQ(found.line_bytes, 128U);
  EXPECT_EQ(found.sector_bytes, 32U);
  EXPECT_GT(found.usable_l1_bytes.at(0), found.usable_l1_bytes.at(100));
  EXPECT_TRUE(found.measured.contains("l2_partitions"));
  if (gpu().arch == 90) {
    EXPECT_EQ(found.l2_partitions, 2U);
    EXPECT_EQ(found.dram_fetch_bytes, 64U);
  }
}

TEST_F(GpuWithoutCounters, RunFallsBackToLatencyAndCanShowThePrediction) {
  const ProcessResult result = cacheprobe({"run", source_file("configs/policies.toml"), "--predict", "--json", "-"});
  const nlohmann::json run = nlohmann::json::parse(result.output);
  const nlohmann::json& point = run["experiments"][0]["points"][1];
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(run["device"]["counters"], "latency");
  EXPECT_EQ(point["status"], "pass");
  EXPECT_EQ(point["metrics"]["l1_hit_rate"]["source"], "latency");
  EXPECT_EQ(point["prediction"]["l1_hit_rate"]["source"], "model");
}

}  // namespace
}  // namespace cacheprobe::test
