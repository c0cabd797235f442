// The model's speed in processor time: its sectors a second with no sampling and with the usual, and the seconds that
// it takes to predict 96 whole-GPU mixtures. An argument, `rates` or `mixtures`, picks one of the two.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <ctime>
#include <exception>
#include <map>
#include <string>

#include "core/support/text.h"
#include "core/target/catalogue.h"
#include "experiment/streams/predict.h"
#include "experiment/sweep/plan.h"
#include "model/rng.h"

namespace {

using namespace cacheprobe;

constexpr const char* workloads = R"(
[[stream]]
name = "a"
[[case]]
name = "one block, in L1"
launch = { blocks = 1, passes = 2048 }
a.size = "128KiB"
[[case]]
name = "one block, in L2"
launch = { blocks = 1, passes = 64 }
a.size = "4MiB"
[[case]]
name = "whole GPU, in L1"
launch.passes = 32
a = { size = "8MiB", type = "uint4" }
[[case]]
name = "whole GPU, .cg, in L2"
launch.passes = 16
a = { size = "16MiB", type = "uint4", policy = "cg" }
[[case]]
name = "whole GPU, from DRAM, u32"
a.size = "256MiB"
[[case]]
name = "whole GPU, from DRAM, uint4"
a = { size = "256MiB", type = "uint4" }
[[case]]
name = "whole GPU, random sectors"
a = { size = "64MiB", stride = 32, pattern = "random" }
[[case]]
name = "one thread, chase"
launch.passes = 256
a = { size = "1MiB", pattern = "chase" }
)";

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

experiment::Plan plan_of(const std::string& config) {
  return experiment::make_plan(experiment::parse_config(config, "model_speed"), load_target("h200"));
}

std::string text_param(const experiment::Point& point, std::string_view key) {
  return std::get<std::string>(*point.param(key));
}

// The best of three, since anything else on the machine can only slow a run.
double sectors_per_second(const experiment::Point& point, std::uint64_t budget) {
  double best = 0;
  for (int run = 0; run < 3; ++run) {
    const double start = processor_seconds();
    const model::Prediction prediction = model::predict(experiment::describe_launch(point), *point.target, budget);
    best = std::max(best, prediction.streams.at(0).l1_sectors / (processor_seconds() - start));
  }
  return best;
}

void print_rates() {
  constexpr std::uint64_t ample_budget = 1'000'000'000;
  for (const experiment::PlannedPoint& planned : plan_of(workloads).points) {
    std::printf("%-30s %6.1f million sectors a second, %6.1f with the usual budget\n",
                text_param(planned.point, "case").c_str(), sectors_per_second(planned.point, ample_budget) / 1e6,
                sectors_per_second(planned.point, model::default_budget) / 1e6);
  }
}

// Each case has a table that is read again and again, beside an input and an output that are streamed.
std::string draw_mixtures() {
  constexpr std::size_t cases = 96;
  constexpr std::array patterns{"linear", "random", "zipf"};
  constexpr std::array table_kib{96, 160, 256, 512, 1024, 2048, 4096, 8192, 16384, 24576, 32768, 45056};
  constexpr std::array stream_mib{64, 128, 256};
  constexpr std::array types{"u32", "uint2", "uint4"};
  constexpr std::array caches{"cold", "warm", "full", "dirty"};
  constexpr std::array table_policies{"default", "nc", "cg", "L1::evict_last", "L2::evict_last"};
  constexpr std::array input_policies{"default", "cg", "cs", "L1::no_allocate", "L2::evict_first"};
  constexpr std::array output_policies{"default", "cg", "cs", "wt"};

  model::Rng rng(cases);
  const auto one_of = [&](const auto& choices) { return choices.at(rng.below(choices.size())); };
  std::string config = R"(stream = [{ name = "table" }, { name = "in" }, { name = "out", op = "store" }])";
  const auto set = [&](const char* key, const auto& value) { config += formatted("\n{} = \"{}\"", key, value); };
  for (std::size_t i = 0; i < cases; ++i) {
    config += "\n[[case]]";
    set("name", formatted("mixture {}", i + 1));
    set("launch.cache", one_of(caches));
    set("table.pattern", patterns.at(i % patterns.size()));
    set("table.size", formatted("{}KiB", one_of(table_kib)));
    set("table.policy", one_of(table_policies));
    set("in.size", formatted("{}MiB", one_of(stream_mib)));
    set("in.policy", one_of(input_policies));
    set("out.size", "=in.size");
    set("out.policy", one_of(output_policies));
    const char* const type = one_of(types);
    for (const char* key : {"table.type", "in.type", "out.type"}) set(key, type);
  }
  return config;
}

// A change that is meant to alter the speed alone must leave this digest of the predictions as it is.
std::uint64_t digest_with(std::uint64_t digest, const model::Prediction& prediction) {
  for (const model::StreamPrediction& stream : prediction.streams) {
    for (const double count : {stream.l1_sectors, stream.l1_hits, stream.l2_read_sectors, stream.l2_hits,
                               stream.dram_read_bytes, stream.dram_write_bytes})
      digest = model::mixed(digest ^ std::bit_cast<std::uint64_t>(count));
  }
  return digest;
}

// It does what a run does for a point: it counts the exact traffic, and then predicts within the usual budget.
void print_mixtures() {
  std::map<std::string, double> seconds_by_pattern;
  std::uint64_t digest = 0;
  for (const experiment::PlannedPoint& planned : plan_of(draw_mixtures()).points) {
    const experiment::Point& point = planned.point;
    const double start = processor_seconds();
    digest = digest_with(digest, experiment::predict_point(point, experiment::TrafficCounter().count(point)));
    seconds_by_pattern[text_param(point, "table.pattern")] += processor_seconds() - start;
  }
  double total = 0;
  for (const auto& [pattern, seconds] : seconds_by_pattern) {
    std::printf("%-30s %6.1f seconds\n", ("mixtures, " + pattern + " table").c_str(), seconds);
    total += seconds;
  }
  std::printf("%-30s %6.1f seconds, digest %s\n", "all mixtures", total, formatted("{:016x}", digest).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string part = argc > 1 ? argv[1] : "";
  if (argc > 2 || (argc == 2 && part != "rates" && part != "mixtures")) {
    std::printf("usage: %s [rates|mixtures]\n", argv[0]);
    return 2;
  }
  try {
    if (part != "mixtures") print_rates();
    if (part != "rates") print_mixtures();
  } catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
  }
}
