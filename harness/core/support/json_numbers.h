#pragma once

#include <cstdint>

#include "core/support/error.h"

namespace cacheprobe::inline core {

// The library's own conversion takes any number, and wraps or truncates it. This throws InputError.
template <class Integer, class Json>
[[nodiscard]] Integer whole_up_to(const Json& value, Integer most) {
  if (!value.is_number_unsigned() || value.template get<std::uint64_t>() > static_cast<std::uint64_t>(most))
    throw InputError("a count in it is not a whole number of a likely size");
  return value.template get<Integer>();
}

}  // namespace cacheprobe::inline core
