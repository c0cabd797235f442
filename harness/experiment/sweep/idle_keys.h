#pragma once

#include <string>
#include <vector>

#include "experiment/streams/point.h"

namespace cacheprobe::experiment {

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
