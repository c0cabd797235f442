// Kernels that prepare a measurement: they fill buffers and put L2 in a known state. None of them is measured.
// Addresses are passed as u64, so that the arguments are the same where pointers have 32 bits.
#pragma once

#include "dialect.cuh"
#include "pattern.h"

namespace cacheprobe::ptx {

CP_SHARED u64 first_item() { return static_cast<u64>(blockIdx.x) * blockDim.x + threadIdx.x; }
CP_SHARED u64 item_stride() { return static_cast<u64>(gridDim.x) * blockDim.x; }

extern "C" __global__ void fill_words(u64 base, u64 count, u32 salt) {
  u32* words = reinterpret_cast<u32*>(base);
  for (u64 i = first_item(); i < count; i += item_stride()) words[i] = data_word(i, salt);
}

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

// Brings the lines of a stream into L2 from all over the GPU, so that any one SM finds some of them in a far partition.
extern "C" __global__ void prime_l2(u64 base, u64 stride, u64 count, u32 mask) {
  u32 sum = 0;
  // Neighbouring warps' shares go to different blocks, so that a short stream is spread too.
  const u64 first =
      (static_cast<u64>(threadIdx.x / warp_size) * gridDim.x + blockIdx.x) * warp_size + threadIdx.x % warp_size;
  for (u64 i = first; i < count; i += item_stride()) {
    u32 byte;
    asm volatile("ld.global.cg.u8 %0, [%1];" : "=r"(byte) : CP_ADDRESS(base + i * stride));
    sum += byte;
  }
  if ((sum & mask) != 0) *reinterpret_cast<u32*>(base) = sum;
}

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void discard_from_l2(u64 base, u64 bytes) {
  for (u64 at = 128 * first_item(); at < bytes; at += 128 * item_stride()) {
    asm volatile("discard.global.L2 [%0], 128;" : : CP_ADDRESS(base + at) : "memory");
  }
}
#endif

CP_SHARED u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Keeps the GPU busy while the host queues what follows, so that no wait for the host falls between two events.
// How long its cycles take shows the clock that the SMs really have.
extern "C" __global__ void hold_queue(u64 cycles, u64 result_address) {
  const u64 started_ns = nanoseconds();
  const u64 started = clock64();
  while (clock64() - started < cycles) {
  }
  *reinterpret_cast<u64*>(result_address) = nanoseconds() - started_ns;
}

}  // namespace cacheprobe::ptx
