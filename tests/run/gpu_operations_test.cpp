// The further operations and patterns on a real GPU, and the model against readings of their part of the atlas.
#include <fstream>
#include <iostream>
#include <numeric>

#include "core/support/decimal.h"
#include "core/support/parallel.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/predict.h"
#include "gpu.h"

namespace cacheprobe::test {
namespace {

std::vector<Config> configs_at(const std::string& folder, const std::vector<std::string>& stems) {
  return transformed(stems,
                     [&](const std::string& stem) { return load_config(source_file(folder + "/" + stem + ".toml")); });
}

std::vector<Config> atlas_of_operations() {
  return configs_at("configs/atlas/operations",
                    {"discard", "l1-allocation", "l1-survival", "l2-hints", "prefetch-burst", "promotion", "upkeep"});
}

class GpuOperations : public CounterTest {
 protected:
  void SetUp() override {
    CounterTest::SetUp();
    if (!IsSkipped() && !HasFailure() && gpu().arch != 90) GTEST_SKIP() << "these are the answers of sm_90";
  }

  static std::vector<PointResult> all_passing(const std::vector<Config>& configs, bool expects) {
    std::vector<PointResult> all;
    for (const ExperimentResult& experiment : run_of(configs, Counters::cupti).experiments) {
      for (const PointResult& point : experiment.points) {
        EXPECT_EQ(point.status, Status::pass) << experiment.name << ": " << describe(point);
        EXPECT_EQ(point.expectations.empty(), !expects) << experiment.name << ": " << describe(point);
        all.push_back(point);
      }
    }
    return all;
  }
};

// A point passes only if its audit, its counters and its checksum all agree with the plan.
TEST_F(GpuOperations, EveryShapeHasItsPlannedCountsAndChecksum) {
  const std::vector<PointResult> points = all_passing(configs_at("tests/data/code", {"extended"}), false);
  ASSERT_EQ(points.size(), 55U);
  const std::vector<std::tuple<std::size_t, std::string, double>> of_one_mib{{0, "bulk_read_bytes", 1 << 20},
                                                                             {1, "bulk_read_bytes", 1 << 20},
                                                                             {3, "atomic_instructions", 8192},
                                                                             {4, "atomic_sectors", 32768},
                                                                             {5, "texture_sectors", 32768}};
  for (const auto& [index, metric, count] : of_one_mib) {
    EXPECT_EQ(value(points.at(index), metric), count) << metric;
    EXPECT_EQ(points.at(index).metrics.values.at(metric).source, Source::counter) << metric;
  }
  for (const PointResult& point : points)
    EXPECT_EQ(point.cross_checks.back().outcome, Outcome::pass) << describe(point);
}

TEST_F(GpuOperations, TheAtlasHolds) { EXPECT_GT(all_passing(atlas_of_operations(), true).size(), 80U); }

TEST_F(GpuOperations, TheKernelsOfLanguageModelsMeetTheirExpectations) {
  const std::vector<Config> configs = configs_at("configs", {"embedding-lookup", "kv-cache", "matrix-product"});
  for (const Config& config : configs) EXPECT_LT(std::ranges::count(config.text, '\n'), 30) << config.name;
  EXPECT_EQ(all_passing(configs, true).size(), 8U);
}

// Blocks that wait for each other's passes do so with atomics, which must not be taken for the stream's.
TEST_F(GpuOperations, BlocksThatWaitAddNothingToAStreamsAtomics) {
  const PointResult point =
      passing("launch.passes = 2\nstream = [{ size = '1.25*L2', op = 'atom', stride = 128 }]").at(0);
  EXPECT_EQ(point.metrics.values.at("atomic_sectors").source, Source::plan);
}

// There is a reading for each expectation of each point, in order. Errors are in percentage points, and for bytes a
// share of the reading or of a sixteenth of L2.
TEST(ModelAtlas, FurtherOperationsOnAnH200) {
  const Target target = load_target("h200");
  std::ifstream file(source_file("tests/data/model/atlas-operations-h200.csv"));
  std::string row;
  ASSERT_TRUE(std::getline(file, row) && row == "# schema 1; " + target.name && std::getline(file, row));
  std::vector<double> errors;
  for (const Config& config : atlas_of_operations()) {
    const Plan plan = make_plan(config, target);
    std::vector<Metrics> predicted(plan.points.size());
    parallel_for(predicted.size(), [&](std::size_t i) {
      const Point& point = plan.points[i].point;
      predicted[i] = model_metrics(point, predict_point(point, TrafficCounter().count(point)));
    });
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      for (const Expectation& expected : plan.points[i].expectations) {
        const std::string key = formatted("{},{},{},", plan.name, i + 1, expected.metric);
        ASSERT_TRUE(std::getline(file, row) && row.starts_with(key)) << key << " is read as " << row;
        const double reading = parse_decimal(row.substr(key.size())).value();
        const double prediction = predicted[i].values.at(expected.metric).value;
        for (const double number : {reading, prediction})
          EXPECT_TRUE(number >= expected.min.value_or(number) && number <= expected.max.value_or(number))
              << row << " against " << prediction;
        const bool is_rate = unit_of(expected.metric) == Unit::rate;
        errors.push_back(100 * std::abs(prediction - reading) /
                         (is_rate ? 1 : std::max(reading, static_cast<double>(target.l2_bytes) / 16)));
        // How many prefetches of a burst are dropped is a matter of timing, which the model only estimates.
        EXPECT_LE(errors.back(), plan.name == "prefetch-burst" ? 10 : 6) << row << " against " << prediction;
      }
    }
  }
  EXPECT_FALSE(std::getline(file, row)) << "there are too many readings";
  std::cout << formatted("further operations: {} readings, mean error {:.2f}, worst {:.1f}\n", errors.size(),
                         std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size()),
                         std::ranges::max(errors));
}

}  // namespace
}  // namespace cacheprobe::test
