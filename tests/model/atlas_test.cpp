// Holds the model to saved counter readings of configs/atlas/, and a real GPU to the atlas's expectations.
#include <fstream>
#include <iostream>

#include "core/support/parallel.h"
#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/judge/prediction.h"
#include "gpu.h"
#include "model/model.h"
#include "run/pipeline/planning.h"

namespace cacheprobe::test {
namespace {

constexpr double most_mean_atlas_error = 0.2;
constexpr double most_atlas_error = 6;

// How many prefetches are dropped is a matter of timing, which the model only estimates.
constexpr double most_burst_error = 10;

std::vector<Config> atlas_configs() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(source_file("configs/atlas"))) {
    if (entry.path().extension() == ".toml") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  std::vector<Config> configs;
  configs.reserve(files.size());
  for (const std::filesystem::path& file : files) configs.push_back(load_config(file));
  return configs;
}

bool within(const Expectation& expectation, double number) {
  return number >= expectation.min.value_or(number) && number <= expectation.max.value_or(number);
}

// In percentage points. Bytes are a share of the reading, or of the usual primed buffer where that is more.
double atlas_error(const std::string& metric, double predicted, double reading, const Target& target) {
  const double whole = unit_of(metric) == Unit::rate ? 1 : std::max(reading, static_cast<double>(target.l2_bytes) / 16);
  return 100 * std::abs(predicted - reading) / whole;
}

class ReadingFile {
 public:
  ReadingFile(const std::string& name, const Target& target) : file_(source_file("tests/data/model/" + name + ".csv")) {
    EXPECT_EQ(next_line(), "# schema 1; " + target.name);
    EXPECT_EQ(next_line(), "config,point,metric,median");
  }

  // `key` is what the row must begin with, so that a changed config cannot be held to another point's reading.
  double next(const std::string& key) {
    const std::string row = next_line();
    if (!row.starts_with(key + ",")) throw std::runtime_error(formatted("the reading of {} is `{}`", key, row));
    return std::stod(row.substr(key.size() + 1));
  }

  void expect_end() { EXPECT_EQ(next_line(), "") << "there are too many readings"; }

 private:
  std::string next_line() {
    std::string line;
    std::getline(file_, line);
    return line;
  }

  std::ifstream file_;
};

class AtlasErrors {
 public:
  void add(double error, const std::string& key) {
    ++count_;
    sum_ += error;
    worst_ = std::max(worst_, std::pair(error, key));
  }

  void expect_within(const std::string& title, double most_mean, double most) const {
    const double mean = sum_ / static_cast<double>(count_);
    std::cout << formatted("{}: {} readings, mean error {:.2f}, worst {:.1f} at {}\n", title, count_, mean,
                           worst_.first, worst_.second);
    EXPECT_LE(mean, most_mean);
    EXPECT_LE(worst_.first, most) << worst_.second;
  }

 private:
  std::size_t count_ = 0;
  double sum_ = 0;
  std::pair<double, std::string> worst_;
};

std::vector<Metrics> predictions_of(const Plan& plan) {
  std::vector<Metrics> all(plan.points.size());
  parallel_for(all.size(), [&](std::size_t i) {
    const Point& point = plan.points[i].point;
    all[i] = model_metrics(point, predict(point));
  });
  return all;
}

// There is a reading for each expectation of each point, in order.
void compare_with_readings(const Plan& plan, ReadingFile& file, AtlasErrors& errors) {
  const std::vector<Metrics> predictions = predictions_of(plan);
  for (std::size_t i = 0; i < plan.points.size(); ++i) {
    const PlannedPoint& planned = plan.points[i];
    EXPECT_FALSE(planned.expectations.empty()) << plan.name << " asserts nothing of point " << i + 1;
    for (const Expectation& expectation : planned.expectations) {
      const std::string key = formatted("{},{},{}", plan.name, i + 1, expectation.metric);
      const double reading = file.next(key);
      const double predicted = predictions[i].values.at(expectation.metric).value;
      const double error = atlas_error(expectation.metric, predicted, reading, plan.target);
      SCOPED_TRACE(formatted("{} was read as {} and is predicted as {}", key, reading, predicted));
      EXPECT_TRUE(within(expectation, reading));
      EXPECT_TRUE(within(expectation, predicted));
      EXPECT_LE(error, plan.name == "prefetch-burst" ? most_burst_error : most_atlas_error);
      errors.add(error, key);
    }
  }
}

void expect_model_matches_atlas(const std::string& card, double most_error) {
  const Target target = load_target(card);
  ReadingFile file("atlas-" + card, target);
  AtlasErrors errors;
  for (const Config& config : atlas_configs())
    compare_with_readings(compiled_plan(config, target, local_toolchain()), file, errors);
  file.expect_end();
  errors.expect_within(target.name, most_mean_atlas_error, most_error);
}

TEST(ModelAtlas, H200) {
  if (is_emulated() && sizeof(void*) == 4) GTEST_SKIP() << "a 32-bit program under qemu cannot list a folder on ext4";
  expect_model_matches_atlas("h200", 3.5);
}

// It takes as long again, for the same answers at another size of L2: pass --gtest_also_run_disabled_tests.
TEST(ModelAtlas, DISABLED_H100) { expect_model_matches_atlas("h100", 7.5); }

// One block probes L1, and the whole GPU probes L2.
TEST(ModelAtlas, MixturesThatItWasNotFittedTo) {
  const Target target = load_target("h200");
  const Plan plan =
      compiled_plan(load_config(source_file("tests/data/model/validation-phases.toml")), target, local_toolchain());
  ReadingFile file("validation-phases", target);
  const std::vector<Metrics> predictions = predictions_of(plan);
  AtlasErrors l1;
  AtlasErrors l2;
  for (std::size_t i = 0; i < plan.points.size(); ++i) {
    const bool of_l1 = plan.points[i].point.launch.blocks == 1;
    const std::string metric = of_l1 ? "p.l1_hit_rate" : "p.l2_hit_rate";
    const std::string key = formatted("{},{},{}", plan.name, i + 1, metric);
    const double predicted = predictions[i].values.at(metric).value;
    (of_l1 ? l1 : l2).add(atlas_error(metric, predicted, file.next(key), target), key);
  }
  file.expect_end();
  l1.expect_within("L1", 0.9, 14);
  l2.expect_within("L2", 4.85, 99.7);
}

using GpuAtlas = CounterTest;

TEST_F(GpuAtlas, EveryExpectationHolds) {
  if (gpu().arch != 90) GTEST_SKIP() << "the atlas states the answers of sm_90";
  const RunResult run = run_of(atlas_configs(), Counters::cupti);
  ASSERT_FALSE(run.experiments.empty());
  for (const ExperimentResult& experiment : run.experiments) {
    for (const PointResult& point : experiment.points) {
      SCOPED_TRACE(experiment.name + ": " + describe(point));
      EXPECT_EQ(point.status, Status::pass);
      EXPECT_EQ(point.audit.verdict, Verdict::ok);
      EXPECT_FALSE(point.expectations.empty());
      for (const CheckedExpectation& check : point.expectations)
        EXPECT_EQ(check.outcome, Outcome::pass) << check.reason;
    }
  }
}

}  // namespace
}  // namespace cacheprobe::test
