#include "results/compare/signature.h"

namespace cacheprobe::results {

Signature signature_of(const PointResult& point) {
  const auto* name = std::get_if<std::string>(find_param(point.params, "kernel"));
  return name != nullptr ? parse_signature(*name) : Signature();
}

}  // namespace cacheprobe::results
