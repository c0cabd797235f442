#include "core/result/metric_kinds.h"

#include <cmath>

#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {

std::string metric_text(std::string_view metric, double value) {
  switch (unit_of(metric)) {
    case Unit::rate:
      return formatted("{:.5g}%", 100 * value);
    case Unit::bytes:
      return bytes_text(value);
    default:
      return value == std::floor(value) || std::abs(value) >= 10'000 ? count_text(value) : formatted("{:.5g}", value);
  }
}

}  // namespace cacheprobe::inline core
