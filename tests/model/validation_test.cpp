// Holds the model to hardware counters. Each set is a config and the readings of its points, in sweep order.
#include <fstream>
#include <iostream>

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "helpers.h"
#include "model/model.h"
#include "run/pipeline/planning.h"

namespace cacheprobe::test {
namespace {

// In percentage points, just above what a set has.
struct Bound {
  double mean;
  double worst;
};

// In percentage points.
struct Errors {
  std::size_t points = 0;
  double to_range = 0;
  double to_median = 0;
  double worst = 0;
  std::string worst_point;

  // `reading` is the least, median and greatest rate. It is blank where the counters gave none.
  void add(double hits, double sectors, const std::string* reading, const std::string& point) {
    if (reading[1].empty()) return;
    const double least = std::stod(reading[0]);
    const double median = std::stod(reading[1]);
    const double most = std::stod(reading[2]);
    // A level that the model says is never reached counts as having no hits.
    const double rate = sectors > 0 ? hits / sectors : 0;
    const double error = 100 * std::max({0.0, least - rate, rate - most});
    ++points;
    to_range += error;
    to_median += 100 * std::abs(rate - median);
    if (error > worst) {
      worst = error;
      worst_point = point;
    }
  }

  [[nodiscard]] double mean() const { return to_range / static_cast<double>(points); }

  [[nodiscard]] std::string text() const {
    return formatted("{} points, mean error {:.2f} ({:.2f} to the median), worst {:.1f} at {}", points, mean(),
                     to_median / static_cast<double>(points), worst, worst_point);
  }
};

void compare(const std::string& set, const Target& target, Errors& l1, Errors& l2) {
  const Plan plan = compiled_plan(load_config(test::source_file("tests/data/model/" + set + ".toml")), target,
                                  test::local_toolchain());
  std::ifstream readings(test::source_file("tests/data/model/" + set + ".csv"));
  std::string line;
  std::getline(readings, line);
  ASSERT_EQ(line, "# schema 1; " + target.name);
  std::getline(readings, line);
  ASSERT_EQ(line, "point,l1_sectors,l1_min,l1_median,l1_max,l2_min,l2_median,l2_max");
  for (const PlannedPoint& planned : plan.points) {
    ASSERT_TRUE(std::getline(readings, line)) << set << " has too few readings";
    const std::vector<std::string> row = split(line, ',');
    ASSERT_EQ(row.size(), 8U) << line;
    const std::string point = set + " #" + row[0];
    const StreamPrediction predicted = predict(planned.point).total();
    EXPECT_EQ(predicted.l1_sectors, std::stod(row[1])) << point;
    l1.add(predicted.l1_hits, predicted.l1_sectors, &row[2], point);
    l2.add(predicted.l2_hits, predicted.l2_read_sectors, &row[5], point);
  }
  EXPECT_FALSE(std::getline(readings, line)) << set << " has too many readings";
}

void expect_within(const std::string& target, const std::vector<std::string>& sets, Bound of_l1, Bound of_l2) {
  Errors l1;
  Errors l2;
  for (const std::string& set : sets) compare(set, load_target(target), l1, l2);
  std::cout << "L1: " << l1.text() << "\nL2: " << l2.text() << "\n";
  for (const auto& [errors, bound] : {std::pair(l1, of_l1), std::pair(l2, of_l2)}) {
    EXPECT_GE(errors.points, 150U);
    EXPECT_LE(errors.mean(), bound.mean);
    EXPECT_LE(errors.worst, bound.worst) << errors.worst_point;
  }
}

TEST(ModelValidation, H200) {
  expect_within("h200", {"validation-h200", "validation-h200-streams"}, {.mean = 0.55, .worst = 42},
                {.mean = 0.9, .worst = 30});
}

TEST(ModelValidation, H100) {
  expect_within("h100", {"validation-h100", "validation-h100-streams"}, {.mean = 0.3, .worst = 14.5},
                {.mean = 0.8, .worst = 11});
}

// It takes minutes, and is for whoever changes the model: pass --gtest_also_run_disabled_tests.
TEST(ModelValidation, DISABLED_FitSets) {
  expect_within("h200", {"fit-l1", "fit-l2", "fit-shapes", "fit-streams", "fit-mixed", "fit-mixed-streams"},
                {.mean = 0.55, .worst = 35}, {.mean = 1.45, .worst = 41});
  // One of these cards placed its first blocks unlike all others: see docs/model.md.
  expect_within("h100", {"fit-h100-mixed", "fit-h100-streams", "fit-h100-shapes"}, {.mean = 0.4, .worst = 21},
                {.mean = 2.3, .worst = 51});
}

}  // namespace
}  // namespace cacheprobe::test
