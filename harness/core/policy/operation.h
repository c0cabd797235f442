#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "core/support/names.h"

namespace cacheprobe::inline core {

enum class Op {
  load,
  store,
  prefetch,
  cp_async,
  bulk,
  bulk_tensor,
  bulk_prefetch,
  atom,
  red,
  tex,
  discard,
  applypriority
};

// Which of the hardware's counts of requests and sectors an operation adds to.
enum class CountedAs { load, store, nothing, bulk, atomic, texture };

// Where the data that an operation moves ends up.
enum class Destination { registers, shared_memory, global_memory, cache };

// What one instruction covers.
enum class Span {
  type,  // One value of its type, for each thread.
  run,   // The values of neighbouring threads, which one of them hands to the Tensor Memory Accelerator (TMA).
  line,  // 128 bytes.
};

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
  Span span = Span::type;

  [[nodiscard]] constexpr bool loads() const { return counted_as == CountedAs::load; }
  [[nodiscard]] constexpr bool stores() const { return counted_as == CountedAs::store; }
  [[nodiscard]] constexpr bool fills_registers() const { return destination == Destination::registers; }
  [[nodiscard]] constexpr bool fills_shared() const { return destination == Destination::shared_memory; }
  // Whether a thread gets to see the data, through whichever unit.
  [[nodiscard]] constexpr bool reads() const { return fills_registers() || fills_shared(); }
  [[nodiscard]] constexpr bool is_atomic() const { return counted_as == CountedAs::atomic; }
  [[nodiscard]] constexpr bool uses_tma() const { return span == Span::run; }
  // Whether L2 counts it among the reads of the SMs.
  [[nodiscard]] constexpr bool reads_l2() const { return reads() && !is_atomic(); }
  [[nodiscard]] constexpr bool takes_generic_address() const { return *sass_generic != '\0'; }
  // An operation that moves no data to or from the thread has no type, and only through TMA a cache hint.
  [[nodiscard]] constexpr bool moves_data() const { return destination != Destination::cache; }
};

// In the order of Op. A prefetch never reaches L1, even as prefetch.L1.
// clang-format off
inline constexpr std::array all_operations{
    Operation{"load",     Destination::registers,     CountedAs::load,    true,  0,  "ld",       "LDG",    "LD",
              "{value}, [{address}]"},
    Operation{"store",    Destination::global_memory, CountedAs::store,   true,  0,  "st",       "STG",    "ST",
              "[{address}], {value}"},
    Operation{"prefetch", Destination::cache,         CountedAs::nothing, false, 20, "prefetch", "CCTL",   "CCTL",
              "[{address}]"},
    Operation{"cp.async", Destination::shared_memory, CountedAs::load,    true,  80, "cp.async", "LDGSTS", "",
              "[{shared}], [{address}], {bytes}"},
    Operation{"cp.async.bulk",          Destination::shared_memory, CountedAs::bulk,    false, 90,
              "cp.async.bulk",          "UBLKCP",  "", "[{shared}], [{address}], {bytes}, [{barrier}]", Span::run},
    Operation{"cp.async.bulk.tensor",   Destination::shared_memory, CountedAs::bulk,    false, 90,
              "cp.async.bulk.tensor",   "UTMALDG", "", "[{shared}], [{address}, {{{coordinates}}}], [{barrier}]", Span::run},
    Operation{"cp.async.bulk.prefetch", Destination::cache,         CountedAs::nothing, false, 90,
              "cp.async.bulk.prefetch", "UBLKPF",  "", "[{address}], {bytes}", Span::run},
    Operation{"atom",                   Destination::registers,     CountedAs::atomic,  false, 70,
              "atom",                   "ATOMG",   "", "{value}, [{address}], {addend}"},
    Operation{"red",                    Destination::global_memory, CountedAs::atomic,  false, 70,
              "red",                    "REDG",    "", "[{address}], {addend}"},
    Operation{"tex",                    Destination::registers,     CountedAs::texture, true,  70,
              "tex",                    "TLD",     "", "{value}, [{address}, {{{coordinates}}}]"},
    Operation{"discard",                Destination::cache,         CountedAs::nothing, false, 80,
              "discard",                "CCTL",    "", "[{address}], 128", Span::line},
    Operation{"applypriority",          Destination::cache,         CountedAs::nothing, false, 80,
              "applypriority",          "CCTL",    "", "[{address}], 128", Span::line},
};
// clang-format on

// The basic ones, which are told by their opcodes alone in any PTX or SASS, and whose policies can be read from it.
inline constexpr std::span<const Operation> operations(all_operations.data(), 4);

[[nodiscard]] constexpr bool is_basic(Op op) { return static_cast<std::size_t>(op) < operations.size(); }

[[nodiscard]] constexpr const Operation& operation(Op op) { return all_operations.at(static_cast<std::size_t>(op)); }

constexpr auto spellings(Op /*unused*/) {
  std::array<const char*, all_operations.size()> names{};
  for (std::size_t i = 0; i < names.size(); ++i) names.at(i) = all_operations.at(i).name;
  return names;
}

}  // namespace cacheprobe::inline core
