// What stands between two phases of a kernel.
#pragma once

#include "arguments.h"
#include "dialect.cuh"

namespace cacheprobe::ptx {

// Waits for the whole grid, all of which must be resident. It uses atomics alone: a load would be counted with the
// streams' loads, and an acquire or a full fence would empty L1, which the next phase is there to probe.
//
// The arrivals of a grid add up to 2^31, so the word's top bit flips when the last block is in and it needs no reset.
CP_SHARED void end_phase(const Control& control) {
  constexpr u32 top_bit = 1U << 31U;
  __syncthreads();
  if (gridDim.x > 1 && threadIdx.x == 0) {
    const u64 word = control.report_address + Report::barrier_offset;
    const u32 arrival = blockIdx.x == 0 ? top_bit - (gridDim.x - 1) : 1;
    u32 before;
#if __CUDA_ARCH__ >= 700
    asm volatile("atom.release.gpu.global.add.u32 %0, [%1], %2;" : "=r"(before) : CP_ADDRESS(word), "r"(arrival));
#else
    // There is no release alone here, and the fence is worse than a store that the next phase finds late.
    asm volatile("atom.global.add.u32 %0, [%1], %2;" : "=r"(before) : CP_ADDRESS(word), "r"(arrival));
#endif
    for (u32 now = before + arrival; ((now ^ before) & top_bit) == 0;) {
#if __CUDA_ARCH__ >= 700
      asm volatile("nanosleep.u32 500;");
#endif
      asm volatile("atom.global.add.u32 %0, [%1], %2;" : "=r"(now) : CP_ADDRESS(word), "r"(control.zero));
    }
  }
  __syncthreads();
}

}  // namespace cacheprobe::ptx
