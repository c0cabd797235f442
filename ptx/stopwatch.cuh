// The timed twin of a kernel: the same accesses in the same passes, with the latency of every load recorded.
#pragma once

#include "barrier.cuh"
#include "stream.cuh"

namespace cacheprobe::ptx {

constexpr u32 all_lanes = 0xffffffffU;

// A twin that fits an SM as often as the measured kernel does has the same working set at any one time.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
constexpr int threads_per_sm = 2048;
#elif __CUDA_ARCH__ > 800
constexpr int threads_per_sm = 1536;
#else
constexpr int threads_per_sm = 1024;
#endif

// Issues a stream's loads one line at a time, since a warp that asks for several sees only the slowest.
// Its Timings stay in registers, a word to a lane, so that keeping them touches no cache.
class Stopwatch {
 public:
  static constexpr bool timed = true;

  // `place` is any address that falls in the same line and sector as the load's does, relative to the other lanes'.
  template <class Lanes, class Load>
  CP_SHARED void issue(u64 place, const Step& step, Lanes& lanes, const Load& load) {
    const u32 lane = threadIdx.x % warp_size;
    const auto line = static_cast<u32>(place / line_bytes);
    const u32 own_sector = static_cast<u32>(place) % line_bytes / 32;
#pragma unroll 1
    for (u32 waiting = __ballot_sync(all_lanes, step.active); waiting != 0;) {
      const bool mine = __shfl_sync(all_lanes, line, __ffs(waiting) - 1) == line && (waiting >> lane & 1) != 0;
      u32 sectors = 0;
#pragma unroll
      for (u32 sector = 0; sector < line_bytes / 32; ++sector)
        sectors += __any_sync(all_lanes, mine && own_sector == sector) ? 1 : 0;
      waiting &= ~__ballot_sync(all_lanes, mine);

      // The 64-bit clock is read at once; the 32-bit one may go through a slow uniform register.
      u64 started;
      u64 ended = 0;
      asm volatile("mov.u64 %0, %%clock64;" : "=l"(started));
      load(mine);
#if __CUDA_ARCH__ < 700
      // These GPUs would read the clock first and pick by the predicate afterwards. So a write that never happens waits
      // for the load in its place.
      asm volatile(CP_WHEN("%1", "red.global.add.u32 [%0], 1")
                   :
                   : CP_ADDRESS(step.zero), "r"(static_cast<u32>(lanes[0]) & step.zero));
      asm volatile("mov.u64 %0, %%clock64;" : "=l"(ended));
#else
      // The predicate is always true, but the clock cannot be read until the load has returned to show that.
      asm volatile(CP_WHEN("%1", "mov.u64 %0, %%clock64")
                   : "+l"(ended)
                   : "r"(~(static_cast<u32>(lanes[0]) & step.zero)));
#endif

      const u32 bin = latency_bin(static_cast<u32>(ended - started));
      const u32 weight = step.counted && bin % warp_size == lane ? sectors : 0;
#pragma unroll
      for (u32 row = 0; row < rows; ++row) counts_[row] += bin / warp_size == row ? weight : 0;
      counts_[rows - 1] += step.counted && lane == warp_size - 1 ? 1 : 0;
    }
  }

  // Notices when the GPU has been taken away for another process, which would evict the lines that are being timed.
  // One lane holds the clock at the last look, with the lowest bit set for good by a look that came late.
  CP_SHARED void keep_watch(u32 longest_gap) {
    u32 now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
    u32& last = counts_[rows - 1];
    const u32 late = (last | (now - (last & ~1U) > longest_gap ? 1U : 0U)) & 1U;
    last = threadIdx.x % warp_size == watch_lane ? (now & ~1U) | late : last;
  }

  CP_SHARED void report(u64 histogram) const {
    const u32 lane = threadIdx.x % warp_size;
#pragma unroll
    for (u32 row = 0; row < rows; ++row) {
      add(histogram + 8 * (row * warp_size + lane),
          row == rows - 1 && lane == watch_lane ? counts_[row] & 1U : counts_[row]);
    }
  }

 private:
  static constexpr u32 rows = sizeof(Timings) / sizeof(u64) / warp_size;
  static constexpr u32 watch_lane = latency_bins % warp_size;

  static CP_SHARED void add(u64 address, u32 count) {
    asm volatile(CP_WHEN("%1", "red.global.add.u64 [%0], %2") : : CP_ADDRESS(address), "r"(count), "l"(u64{count}));
  }

  u32 counts_[rows] = {};
};

template <class First, class... Others>
CP_SHARED First& first_of(First& first, Others&...) {
  return first;
}

// Blocks are launched in whole warps. Their warps take turns, where a load would otherwise queue behind others.
template <class Index>
struct TimedWalk {
  template <class... Streams>
  static CP_SHARED void run(const Control& control, Index thread, Streams... streams) {
    const Bounds& bounds = control.bounds;
    const bool takes_part = threadIdx.x < bounds.block_threads;
    const auto steps = static_cast<Index>(bounds.rounds) + (bounds.tail != 0 ? 1 : 0);
    u32 sum = 0;
    auto& watch = first_of(streams...).issuer();
    watch.keep_watch(~0U);
#pragma unroll 1
    for (u32 pass = 0; pass < bounds.passes; ++pass) {
      (streams.begin_pass(), ...);
#pragma unroll 1
      for (Index i = 0; i < steps; ++i) {
        Step step{};
        step.access = thread + i * bounds.threads;
        step.active = takes_part && (i < static_cast<Index>(bounds.rounds) || thread < static_cast<Index>(bounds.tail));
        step.counted = pass >= control.warmup;
        step.zero = control.zero;
#pragma unroll 1
        for (u32 turn = 0; turn < bounds.turns; ++turn) {
          if (threadIdx.x / warp_size % bounds.turns == turn) {
            (streams.look_up(step), ...);
            (streams.make(step), ...);
          }
          if (bounds.turns > 1) __syncthreads();
          watch.keep_watch(control.longest_turn);
        }
        sum += step.sum;
      }
    }
    (streams.report(control.timings_address), ...);
    asm volatile("red.global.add.u32 [%0], %1;" : : CP_ADDRESS(control.report_address), "r"(sum));
  }
};

}  // namespace cacheprobe::ptx
