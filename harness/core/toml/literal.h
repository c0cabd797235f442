#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/support/error.h"

namespace cacheprobe::inline core {

// Values are limited, since every point of a sweep holds a copy of its own.
constexpr std::size_t most_value_bytes = 4096;

// A value as it was typed. What it means can depend on the GPU ("0.5*L2"), so the plan reads it.
struct Literal {
  std::string text;
  Location where;
};

// Throws InputError for a text that is too long to be a value.
[[nodiscard]] Literal checked_literal(std::string_view text, const Location& where);

}  // namespace cacheprobe::inline core
