// How the blocks of a grid wait for one another, between phases and between passes. They use atomics alone: a load
// would be counted with the streams' loads, and an acquire or a full fence would empty L1.
#pragma once

#include "stream.cuh"

namespace cacheprobe::ptx {

// The arrivals of a grid add up to 2^31, so a word's top bit flips when the last block is in, and it needs no reset.
constexpr u32 top_bit = 1U << 31U;
CP_SHARED u32 block_arrival() { return blockIdx.x == 0 ? top_bit - (gridDim.x - 1) : 1; }

CP_SHARED u32 fetch_add(u64 word, u32 value) {
  u32 old;
  asm volatile("atom.global.add.u32 %0, [%1], %2;" : "=r"(old) : CP_ADDRESS(word), "r"(value));
  return old;
}

// Waits for the whole grid, all of which must be resident.
CP_SHARED void end_phase(const Control& control) {
  __syncthreads();
  if (gridDim.x > 1 && threadIdx.x == 0) {
    const u64 word = control.report_address + Report::barrier_offset;
    const u32 arrival = block_arrival();
    u32 before;
#if __CUDA_ARCH__ >= 700
    asm volatile("atom.release.gpu.global.add.u32 %0, [%1], %2;" : "=r"(before) : CP_ADDRESS(word), "r"(arrival));
#else
    // These GPUs have no release. A full fence would empty L1, which is worse than a store that is seen late.
    before = fetch_add(word, arrival);
#endif
    for (u32 now = before + arrival; ((now ^ before) & top_bit) == 0;) {
#if __CUDA_ARCH__ >= 700
      asm volatile("nanosleep.u32 500;");
#endif
      now = fetch_add(word, control.zero);
    }
  }
  __syncthreads();
}

// No block starts a pass until every block has started the one before. A Walk takes this for one more stream, which
// makes no access.
struct Pacer {
  static constexpr bool chases = false;
  static constexpr int group = -1;

  u64 word;  // The address of the 32 bits after the Report, which are 0 before the first launch.
  u32 zero;
  u32 before = 0;
  bool has_arrived = false;

  CP_SHARED explicit Pacer(const Control& control)
      : word(control.report_address + sizeof(Report)), zero(control.zero) {}

  // The wait has an end, so that a GPU that cannot run all the blocks at once does not hang.
  CP_SHARED void begin_pass() {
    if (threadIdx.x == 0) {
#pragma unroll 1
      for (u32 tries = has_arrived ? 1U << 20U : 0; tries != 0 && ((fetch_add(word, zero) ^ before) & top_bit) == 0;
           --tries)
        asm volatile("nanosleep.u32 500;");
      before = fetch_add(word, block_arrival());
    }
    has_arrived = true;
    __syncthreads();
  }

  CP_SHARED void look_up(Step&) {}
  CP_SHARED void make(Step&) {}
  CP_SHARED void collect(Step&) {}
};

}  // namespace cacheprobe::ptx
