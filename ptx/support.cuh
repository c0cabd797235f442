// All the kernels that are not measured: those of prepare.cuh, and two that only timing needs.
#pragma once

#include "prepare.cuh"

namespace cacheprobe::ptx {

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
