// The inline PTX of the operations that access.cuh lacks. `create` and `hint` are as they are there.
#pragma once

#include "access.cuh"

// An atom that adds 0, so that it returns what a load would, and can be checksummed as one.
#define CP_ATOM(Name, instruction, bytes, Register, create, hint)          \
  struct Name {                                                            \
    using Lane = Register;                                                 \
    static constexpr Kind kind = Kind::load;                               \
    static constexpr int lanes = 1;                                        \
    static constexpr int lane_bytes = bytes;                               \
    static CP_SHARED void issue(u64 address, u32 active, Lane (&v)[1]) {   \
      asm volatile(CP_AFTER(create, "%2", instruction " %0, [%1], 0" hint) \
                   : "+" CP_REGISTER_##Register(v[0])                      \
                   : CP_ADDRESS(address), "r"(active));                    \
    }                                                                      \
  }

// An instruction that takes an address and a constant, and returns nothing: red, discard or applypriority.
#define CP_ONE_WAY(Name, instruction, constant, create, hint)                                                          \
  struct Name {                                                                                                        \
    static constexpr Kind kind = Kind::prefetch;                                                                       \
    static CP_SHARED void issue(u64 address, u32 active) {                                                             \
      asm volatile(CP_AFTER(create, "%1", instruction " [%0], " #constant hint) : : CP_ADDRESS(address), "r"(active)); \
    }                                                                                                                  \
  }

// A fetch always names four channels. The texture has `count` of them, and ptxas drops the rest.
#define CP_TEXTURE(Name, instruction, count)                                        \
  struct Name {                                                                     \
    using Lane = u32;                                                               \
    static constexpr int lanes = count;                                             \
    static constexpr int lane_bytes = 4;                                            \
    static CP_SHARED void fetch(u64 texture, u32 texel, u32 active, Lane (&v)[4]) { \
      asm volatile(CP_WHEN("%6", instruction " {%0, %1, %2, %3}, [%4, {%5}]")       \
                   : "+r"(v[0]), "+r"(v[1]), "+r"(v[2]), "+r"(v[3])                 \
                   : "l"(texture), "r"(texel), "r"(active));                        \
    }                                                                               \
  }

// For these two, `Readback` is the LOAD that takes the data out of shared memory again.
#define CP_BULK(Name, instruction, Readback, create, hint)                                    \
  struct Name : Readback {                                                                    \
    static constexpr bool by_tensor_map = false;                                              \
    static CP_SHARED void start(u64 address, u32 active, u32 place, u32 bytes, u32 barrier) { \
      asm volatile(CP_AFTER(create, "%1", instruction " [%2], [%0], %3, [%4]" hint)           \
                   :                                                                          \
                   : CP_ADDRESS(address), "r"(active), "r"(place), "r"(bytes), "r"(barrier)); \
    }                                                                                         \
  }

#define CP_TENSOR(Name, instruction, Readback, create, hint)                                  \
  struct Name : Readback {                                                                    \
    static constexpr bool by_tensor_map = true;                                               \
    static CP_SHARED void start(u64 map, u32 active, u32 place, u32 x, u32 y, u32 barrier) {  \
      asm volatile(CP_AFTER(create, "%1", instruction " [%2], [%0, {%3, %4}], [%5]" hint)     \
                   :                                                                          \
                   : CP_ADDRESS(map), "r"(active), "r"(place), "r"(x), "r"(y), "r"(barrier)); \
    }                                                                                         \
  }

#define CP_BULK_PREFETCH(Name, instruction, create, hint)               \
  struct Name {                                                         \
    static CP_SHARED void start(u64 address, u32 active, u32 bytes) {   \
      asm volatile(CP_AFTER(create, "%1", instruction " [%0], %2" hint) \
                   :                                                    \
                   : CP_ADDRESS(address), "r"(active), "r"(bytes));     \
    }                                                                   \
  }
