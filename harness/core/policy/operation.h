#pragma once

#include <array>
#include <cstddef>

#include "core/support/names.h"

namespace cacheprobe::inline core {

enum class Op { load, store, prefetch, cp_async };

// Which of the hardware's counts of requests and sectors an operation adds to.
enum class CountedAs { load, store, nothing };

// Where the data that an operation moves ends up.
enum class Destination { registers, shared_memory, global_memory, cache };

// What one way of touching global memory does. The rest of the program asks this table, and not which Op it has.
struct Operation {
  const char* name;  // In a config.
  Destination destination;
  CountedAs counted_as;
  bool uses_l1;
  int least_arch;
  const char* ptx;           // The opcode.
  const char* sass_global;   // The opcode with a global address.
  const char* sass_generic;  // The opcode with a generic address; empty if it takes none.
  const char* operands;      // In PTX, before any cache hint. ptx_operands() fills in the names.

  [[nodiscard]] constexpr bool loads() const { return counted_as == CountedAs::load; }
  [[nodiscard]] constexpr bool stores() const { return destination == Destination::global_memory; }
  [[nodiscard]] constexpr bool fills_registers() const { return destination == Destination::registers; }
  [[nodiscard]] constexpr bool fills_shared() const { return destination == Destination::shared_memory; }
  [[nodiscard]] constexpr bool takes_generic_address() const { return *sass_generic != '\0'; }
  // An operation that moves no data to or from the thread has neither a type nor a cache hint.
  [[nodiscard]] constexpr bool moves_data() const { return destination != Destination::cache; }
};

// In the order of Op. A prefetch never reaches L1, even as prefetch.L1.
// clang-format off
inline constexpr std::array operations{
    Operation{"load",     Destination::registers,     CountedAs::load,    true,  0,  "ld",       "LDG",    "LD",
              "{value}, [{address}]"},
    Operation{"store",    Destination::global_memory, CountedAs::store,   true,  0,  "st",       "STG",    "ST",
              "[{address}], {value}"},
    Operation{"prefetch", Destination::cache,         CountedAs::nothing, false, 20, "prefetch", "CCTL",   "CCTL",
              "[{address}]"},
    Operation{"cp.async", Destination::shared_memory, CountedAs::load,    true,  80, "cp.async", "LDGSTS", "",
              "[{shared}], [{address}], {bytes}"},
};
// clang-format on

[[nodiscard]] constexpr const Operation& operation(Op op) { return operations.at(static_cast<std::size_t>(op)); }

constexpr auto spellings(Op /*unused*/) {
  std::array<const char*, operations.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = operations.at(i).name;
  return names;
}

}  // namespace cacheprobe::inline core
