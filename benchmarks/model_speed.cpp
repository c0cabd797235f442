// How many sectors a second the model simulates on one core, with no sampling.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <exception>
#include <string>

#include "core/target/catalogue.h"
#include "experiment/streams/predict.h"
#include "experiment/sweep/plan.h"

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

// The best of three in processor time, since anything else on the machine can only slow a run.
double sectors_per_second(const experiment::Point& point) {
  constexpr std::uint64_t ample_budget = 1'000'000'000;
  double best = 0;
  for (int run = 0; run < 3; ++run) {
    const std::clock_t start = std::clock();
    const model::Prediction prediction =
        model::predict(experiment::describe_launch(point), *point.target, ample_budget);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    best = std::max(best, prediction.streams.at(0).l1_sectors / seconds);
  }
  return best;
}

}  // namespace

int main() {
  try {
    const Target target = load_target(default_target);
    for (const experiment::PlannedPoint& planned :
         experiment::make_plan(experiment::parse_config(workloads, "model_speed"), target).points) {
      std::printf("%-30s %6.1f million sectors a second\n", std::get<std::string>(*planned.point.param("case")).c_str(),
                  sectors_per_second(planned.point) / 1e6);
    }
  } catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
  }
}
