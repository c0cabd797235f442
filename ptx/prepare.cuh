// Kernels that prepare a measurement: they fill buffers and put L2 in a known state.
// Addresses are passed as u64, so that the arguments are the same where pointers have 32 bits.
#pragma once

#include "access.cuh"
#include "pattern.h"

namespace cacheprobe::ptx {

CP_SHARED u64 first_item() { return static_cast<u64>(blockIdx.x) * blockDim.x + threadIdx.x; }
CP_SHARED u64 item_stride() { return static_cast<u64>(gridDim.x) * blockDim.x; }

extern "C" __global__ void fill_words(u64 base, u64 count, u32 salt) {
  u32* words = reinterpret_cast<u32*>(base);
  for (u64 i = first_item(); i < count; i += item_stride()) words[i] = data_word(i, salt);
}

// Writes into each node of a chase the address of the next.
extern "C" __global__ void link_ring(u64 base, Layout layout, u32 link_bytes) {
  for (u64 position = first_item(); position < layout.period.value; position += item_stride()) {
    const u64 node = base + byte_offset(layout, random_element(layout, position));
    const u64 next = base + byte_offset(layout, random_element(layout, modulo(position + 1, layout.period)));
    if (link_bytes == 8) {
      *reinterpret_cast<u64*>(node) = next;
    } else {
      *reinterpret_cast<u32*>(node) = static_cast<u32>(next);
    }
  }
}

// `mask` is 0, which the compiler cannot know.
extern "C" __global__ void read_through_l2(u64 base, u64 bytes, u32 mask) {
  u32 sum = 0;
#pragma unroll 4
  for (u64 at = 16 * first_item(); at < bytes; at += 16 * item_stride()) {
    u32 a, b, c, d;
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : CP_ADDRESS(base + at));
    sum += a + b + c + d;
  }
  if ((sum & mask) != 0) *reinterpret_cast<u32*>(base) = sum;
}

// Empties L2 of these lines. Before sm_80 there is no such instruction.
extern "C" __global__ void discard_from_l2(u64 base, u64 bytes) {
#if __CUDA_ARCH__ >= 800
  for (u64 at = 128 * first_item(); at < bytes; at += 128 * item_stride()) {
    asm volatile("discard.global.L2 [%0], 128;" : : CP_ADDRESS(base + at) : "memory");
  }
#endif
}

}  // namespace cacheprobe::ptx
