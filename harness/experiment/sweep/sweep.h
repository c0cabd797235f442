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

// A key that the config or --set gives a value. It is "idle" if it has no effect at any point.
struct TypedKey {
  std::string key;
  Location where;
  bool swept = false;  // It has several values in some case.
  bool from_set = false;
};

// Why the key changes nothing at any of the points, with the fix; empty if it does change something.
[[nodiscard]] std::string idle_key_error(const TypedKey& typed, const std::vector<Point>& points);

// Whether another value for this key can leave others with no effect, as a pattern does to `record`.
[[nodiscard]] bool can_idle_other_keys(const std::string& key);

}  // namespace cacheprobe::experiment
