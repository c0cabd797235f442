// A change to ptx/ makes every stored bundle stale, as a bundle holds a digest of that folder. So this device code is
// outside it, and for the same reason warp_offsets.cpp restates ptx/zipf.h in a faster form instead of reshaping it.
#pragma once

namespace cacheprobe::experiment {

// CUDA source of `struct Pacer { u64 word; u32 zero; ... }`, whose begin_pass() every thread calls before each pass of
// a phase that is_paced(). `word` is the address of 32 bits that are 0 before the first launch.
constexpr const char* pacer_source =
    R"(// No block starts a pass until every block has started the one before. It uses atomics alone, as a load would be counted.
struct Pacer {
  u64 word;
  u32 zero;
  u32 before = 0;
  bool has_arrived = false;

  __device__ __forceinline__ u32 add(u32 value) const {
    u32 old;
    asm volatile("atom.global.add.u32 %0, [%1], %2;" : "=r"(old) : "l"(word), "r"(value));
    return old;
  }

  // The arrivals of a grid add up to 2^31, so the word's top bit flips when the last block is in. The wait has an end,
  // so that a GPU that cannot run all the blocks at once does not hang.
  __device__ __forceinline__ void begin_pass() {
    const u32 top_bit = 1U << 31U;
    if (threadIdx.x == 0) {
#pragma unroll 1
      for (u32 tries = has_arrived ? 1U << 20U : 0; tries != 0 && ((add(zero) ^ before) & top_bit) == 0; --tries)
        asm volatile("nanosleep.u32 500;");
      before = add(blockIdx.x == 0 ? top_bit - (gridDim.x - 1) : 1);
    }
    has_arrived = true;
    __syncthreads();
  }
};
)";

}  // namespace cacheprobe::experiment
