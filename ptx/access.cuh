// What the accesses have in common. The generator writes the inline PTX of each, as a struct that derives from Shape.
#pragma once

#include "dialect.cuh"
#include "integers.h"

// An address as an operand of inline PTX. It is kept in a u64 everywhere, so that arguments have one layout.
#if defined(__SIZEOF_POINTER__) && __SIZEOF_POINTER__ == 4
#define CP_ADDRESS(address) "r"(static_cast<u32>(address))
#else
#define CP_ADDRESS(address) "l"(static_cast<u64>(address))
#endif

// The instruction, predicated on an operand not being 0. Unlike an `if`, this keeps a round of accesses in one basic
// block. ptxas folds the predicate away where it is constant.
#define CP_WHEN(operand, instruction) \
  "{ .reg .pred active; setp.ne.u32 active, " operand ", 0; @active " instruction "; }"

namespace cacheprobe::ptx {

enum class Kind { load, store, prefetch, copy };

// An access of `Lanes` vector elements of `LaneBytes` each, which are held in registers of type u32 or u64.
template <Kind Does, class Register, int Lanes, int LaneBytes>
struct Shape {
  using Lane = Register;
  static constexpr Kind kind = Does;
  static constexpr int lanes = Lanes;
  static constexpr int lane_bytes = LaneBytes;
};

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
