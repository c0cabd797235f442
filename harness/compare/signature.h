#pragma once

#include <string>
#include <vector>

#include "judge/result.h"

namespace cacheprobe {

// The parts of a demangled name such as "void ns::copy<4>(float const*, float*)".
struct Signature {
  std::string function;                 // "ns::copy".
  std::string instance;                 // "void ns::copy<4>".
  std::vector<std::string> parameters;  // Their types. An `extern "C"` name has none.
};

// Empty for a point that is no kernel of the user's.
[[nodiscard]] Signature signature_of(const PointResult& point);

}  // namespace cacheprobe
