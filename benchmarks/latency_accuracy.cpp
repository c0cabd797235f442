// Runs one config with the counters and with `--counters latency`, and reports how far apart their hit rates are.
// Run from the repository's root, on a GPU whose performance counters you may read.
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "core/support/text.h"
#include "results/report/table.h"
#include "run/pipeline/run.h"

namespace cacheprobe {
namespace {

// In points of a hit rate. Where the counters themselves vary, the error is the distance to their range.
struct Errors {
  std::vector<double> points;
  std::size_t held = 0;  // Bounds that reach the counters' range, give or take half a point.
  std::size_t wide = 0;  // Bounds more than 2 points apart.
  std::size_t absent = 0;
};

std::string label_of(const ExperimentResult& experiment, const PointResult& point) {
  std::vector<std::string> values;
  for (const auto& [key, value] : point.params) {
    if (contains(experiment.axes, key)) values.push_back(value_text(key, value));
  }
  return joined(values, ", ");
}

void compare(const Metric& counted, const Metric& timed, const std::string& label, Errors& errors) {
  const double least = counted.min.value_or(counted.value);
  const double most = counted.max.value_or(counted.value);
  const double error = 100 * std::max({0.0, least - timed.value, timed.value - most});
  const bool held = *timed.min <= most + 0.005 && *timed.max >= least - 0.005;
  errors.points.push_back(error);
  errors.held += held ? 1 : 0;
  errors.wide += *timed.max - *timed.min > 0.02 ? 1 : 0;
  if (held && error <= 1) return;
  std::cerr << formatted("{} {}: counters {:.1f} ({:.1f} to {:.1f}), latency {:.1f} ({:.1f} to {:.1f})\n",
                         held ? "held  " : "MISSED", label, 100 * counted.value, 100 * least, 100 * most,
                         100 * timed.value, 100 * *timed.min, 100 * *timed.max);
}

void report(const std::string& path) {
  const auto measured = [&](run::Counters counters) {
    run::RunOptions options;
    options.counters = counters;
    return run::run_configs({experiment::load_config(path)}, options).experiments.at(0);
  };
  const ExperimentResult counted = measured(run::Counters::cupti);
  const ExperimentResult timed = measured(run::Counters::latency);
  std::map<std::pair<std::string, std::string>, Errors> groups;
  for (std::size_t i = 0; i < counted.points.size(); ++i) {
    const std::string label = label_of(counted, counted.points[i]);
    for (const std::string& reason : timed.points[i].reasons) std::cerr << formatted("{}: {}\n", label, reason);
    for (const char* rate : {"l1_hit_rate", "l2_hit_rate"}) {
      const Metric* truth = counted.points[i].metrics.find(rate);
      const Metric* estimate = timed.points[i].metrics.find(rate);
      if (truth == nullptr) continue;
      Errors& errors = groups[{label.substr(0, label.find_first_of(":,")), rate}];
      if (estimate == nullptr) {
        ++errors.absent;
      } else {
        compare(*truth, *estimate, formatted("{} {}", rate, label), errors);
      }
    }
  }
  std::vector<results::Column> columns;
  for (const char* heading :
       {"launch", "rate", "points", "mean error", "worst", "within 1", "within 2", "bounds hold", "wide", "absent"}) {
    columns.push_back({heading, {}, columns.size() >= 2});
  }
  for (const auto& [group, errors] : groups) {
    const std::vector<double>& all = errors.points;
    const double sum = std::accumulate(all.begin(), all.end(), 0.0);
    const double worst = all.empty() ? 0 : *std::max_element(all.begin(), all.end());
    const auto within = [&](double bound) {
      return std::to_string(std::count_if(all.begin(), all.end(), [&](double e) { return e <= bound; }));
    };
    results::add_row(
        columns, {group.first, group.second, std::to_string(all.size()),
                  formatted("{:.2f}", sum / static_cast<double>(all.size())), formatted("{:.1f}", worst), within(1),
                  within(2), std::to_string(errors.held), std::to_string(errors.wide), std::to_string(errors.absent)});
  }
  std::cout << counted.target.name << "\n" << results::render_table(columns, false);
}

}  // namespace
}  // namespace cacheprobe

int main(int argc, char** argv) try {
  cacheprobe::report(argc > 1 ? argv[1] : "benchmarks/latency-accuracy.toml");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "bench_latency_accuracy: " << error.what() << "\n";
  return EXIT_FAILURE;
}
