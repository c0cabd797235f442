#pragma once

#include <string>
#include <vector>

#include "experiment/config/config.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/point.h"
#include "experiment/sweep/axis.h"

namespace cacheprobe::experiment {

struct Sweep {
  std::vector<std::string> axes;  // The keys that were swept and do vary, slowest first.
  std::vector<Point> points;
};

// Cases vary slowest, then targets, then the keys in the order that they were typed. `local` is what
// target = "local" stands for. Throws InputError.
[[nodiscard]] Sweep expand_sweep(const Config& config, const Target& local, const RegistersOf& registers_of = {});

// Whether any of its points is for the GPU that is present.
[[nodiscard]] bool has_local_points(const Config& config);

}  // namespace cacheprobe::experiment
