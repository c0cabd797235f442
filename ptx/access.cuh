// The inline-PTX accesses. An instruction has to be a string literal, hence the macros.
//
// Each takes a predicate instead of sitting under an `if`, which keeps a round of accesses in one basic block.
// ptxas folds the predicate away where it is constant.
#pragma once

#include "dialect.cuh"

#define CP_AFTER(first, operand, instruction) \
  "{ .reg .pred active; setp.ne.u32 active, " operand ", 0; " first "@active " instruction "; }"
#define CP_WHEN(operand, instruction) CP_AFTER("", operand, instruction)

// For an access with a cache hint, `create` makes a policy and `hint` is its operand. Otherwise both are "".
#define CP_LOAD_1(op, r, create, hint) \
  asm volatile(CP_AFTER(create, "%2", op " %0, [%1]" hint) : "+" r(v[0]) : CP_ADDRESS(address), "r"(active))
#define CP_LOAD_2(op, r, create, hint)                           \
  asm volatile(CP_AFTER(create, "%3", op " {%0, %1}, [%2]" hint) \
               : "+" r(v[0]), "+" r(v[1])                        \
               : CP_ADDRESS(address), "r"(active))
#define CP_LOAD_4(op, r, create, hint)                                   \
  asm volatile(CP_AFTER(create, "%5", op " {%0, %1, %2, %3}, [%4]" hint) \
               : "+" r(v[0]), "+" r(v[1]), "+" r(v[2]), "+" r(v[3])      \
               : CP_ADDRESS(address), "r"(active))

#define CP_STORE_1(op, r, create, hint) \
  asm volatile(CP_AFTER(create, "%1", op " [%0], %2" hint) : : CP_ADDRESS(address), "r"(active), r(v[0]))
#define CP_STORE_2(op, r, create, hint) \
  asm volatile(CP_AFTER(create, "%1", op " [%0], {%2, %3}" hint) : : CP_ADDRESS(address), "r"(active), r(v[0]), r(v[1]))
#define CP_STORE_4(op, r, create, hint)                                  \
  asm volatile(CP_AFTER(create, "%1", op " [%0], {%2, %3, %4, %5}" hint) \
               :                                                         \
               : CP_ADDRESS(address), "r"(active), r(v[0]), r(v[1]), r(v[2]), r(v[3]))

#define CP_KIND_LOAD Kind::load
#define CP_KIND_STORE Kind::store
#define CP_REGISTER_u32 "r"
#define CP_REGISTER_u64 "l"

// Declares the access `Name`: a LOAD or STORE of `count` lanes of `bytes` each, held in registers of type u32 or u64.
#define CP_ACCESS(Name, which, instruction, count, bytes, Register, create, hint) \
  struct Name {                                                                   \
    using Lane = Register;                                                        \
    static constexpr Kind kind = CP_KIND_##which;                                 \
    static constexpr int lanes = count;                                           \
    static constexpr int lane_bytes = bytes;                                      \
    static CP_SHARED void issue(u64 address, u32 active, Lane (&v)[count]) {      \
      CP_##which##_##count(instruction, CP_REGISTER_##Register, create, hint);    \
    }                                                                             \
  }

#define CP_PREFETCH(Name, instruction)                                                       \
  struct Name {                                                                              \
    static constexpr Kind kind = Kind::prefetch;                                             \
    static CP_SHARED void issue(u64 address, u32 active) {                                   \
      asm volatile(CP_WHEN("%1", instruction " [%0]") : : CP_ADDRESS(address), "r"(active)); \
    }                                                                                        \
  }

// A cp.async. `Readback` is the LOAD that takes its data out of shared memory again.
#define CP_COPY(Name, instruction, bytes, Readback, create, hint)                  \
  struct Name : Readback {                                                         \
    static constexpr Kind kind = Kind::copy;                                       \
    static CP_SHARED void start(u64 address, u32 active, u32 place) {              \
      asm volatile(CP_AFTER(create, "%1", instruction " [%2], [%0], " #bytes hint) \
                   :                                                               \
                   : CP_ADDRESS(address), "r"(active), "r"(place));                \
    }                                                                              \
    static CP_SHARED void await() { asm volatile("cp.async.wait_all;"); }          \
  }

namespace cacheprobe::ptx {

enum class Kind { load, store, prefetch, copy };

// The bytes of one access of any type, padded with zeros.
struct Value {
  static constexpr int words = 8;
  u32 word[words];
};

template <class Access>
CP_SHARED void xor_into(Value& value, const typename Access::Lane (&lanes)[Access::lanes]) {
#pragma unroll
  for (int i = 0; i < Access::lanes; ++i) {
    const int byte = i * Access::lane_bytes;
    value.word[byte / 4] ^= static_cast<u32>(lanes[i]) << (8 * (byte % 4));
    if constexpr (Access::lane_bytes == 8) value.word[byte / 4 + 1] ^= static_cast<u32>(lanes[i] >> 32);
  }
}

template <class Access>
CP_SHARED typename Access::Lane lane_of(const Value& value, int lane) {
  const int byte = lane * Access::lane_bytes;
  if constexpr (Access::lane_bytes == 8) {
    return value.word[byte / 4] | static_cast<u64>(value.word[byte / 4 + 1]) << 32;
  } else {
    return value.word[byte / 4] >> (8 * (byte % 4));
  }
}

template <class Access>
CP_SHARED u32 sum_of_words(const typename Access::Lane (&lanes)[Access::lanes]) {
  Value value{};
  xor_into<Access>(value, lanes);
  u32 sum = 0;
#pragma unroll
  for (int i = 0; 4 * i < Access::lanes * Access::lane_bytes; ++i) sum += value.word[i];
  return sum;
}

}  // namespace cacheprobe::ptx
