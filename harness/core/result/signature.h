#pragma once

#include <string>
#include <vector>

#include "core/result/params.h"

namespace cacheprobe::inline core {

// The parts of a demangled name such as "void ns::copy<4>(float const*, float*)".
struct Signature {
  std::string function;                 // "ns::copy".
  std::string instance;                 // "void ns::copy<4>".
  std::vector<std::string> parameters;  // Their types. An `extern "C"` name has none.
};

[[nodiscard]] Signature parse_signature(const std::string& name);

// The signature in a point's parameter "kernel"; empty if it has none.
[[nodiscard]] Signature signature_of(const Params& params);

}  // namespace cacheprobe::inline core
