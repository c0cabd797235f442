// The body of every generated kernel: passes of rounds of steps over its streams.
#pragma once

#include "barrier.cuh"
#include "stream.cuh"

namespace cacheprobe::ptx {

// `Steps` is in_flight. `Loops` is false for a single round, which needs no loop at all.
template <class Index, int Steps, bool Loops, Sink Keep>
struct Walk {
  template <class... Streams>
  static CP_SHARED void run(const Control& control, Index thread, Streams... streams) {
    if constexpr (Loops) {
      passes(control, thread, streams...);
    } else {
      if (thread >= static_cast<Index>(control.bounds.tail)) return;
      keep(control, round<1>(control, thread, thread, streams...));
    }
  }

 private:
  // Only the first `Certain` steps are known to lie inside the streams; the others are checked against the tail.
  // A group of loads is issued for all the steps before the group of stores that waits for it.
  template <int Certain, class... Streams>
  static CP_SHARED u32 round(const Control& control, Index thread, u64 first_access, Streams&... streams) {
    const auto threads = static_cast<Index>(control.bounds.threads);
    Step steps[Steps] = {};
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      steps[i].access = first_access + i * control.bounds.threads;
      steps[i].slot = i;
      steps[i].zero = control.zero;
      steps[i].active = i < Certain || thread + i * threads < static_cast<Index>(control.bounds.tail);
      (streams.look_up(steps[i]), ...);
    }
#pragma unroll
    for (int group = 0; group < sizeof...(Streams); ++group) {
#pragma unroll
      for (int i = 0; i < Steps; ++i) ((Streams::group == group ? streams.make(steps[i]) : void()), ...);
#pragma unroll
      for (int i = 0; i < Steps; ++i) ((Streams::group == group ? streams.collect(steps[i]) : void()), ...);
    }
    u32 sum = 0;
#pragma unroll
    for (int i = 0; i < Steps; ++i) sum += steps[i].sum;
    return sum;
  }

  // Every branch here is the same for all threads, so warps stay whole and their requests can be counted exactly.
  template <class... Streams>
  static CP_SHARED void passes(const Control& control, Index thread, Streams&... streams) {
    constexpr bool clocked = (Streams::chases || ...);
    const Bounds& bounds = control.bounds;
    u32 sum = 0;
    u64 started = 0;
#pragma unroll 1
    for (u32 pass = 0; pass < bounds.passes; ++pass) {
      (streams.begin_pass(), ...);
      if constexpr (clocked) {
        const u64 now = clock64();
        started = pass == control.warmup ? now : started;
      }
      u64 access = thread;
#pragma unroll 1
      for (Index left = static_cast<Index>(bounds.rounds); left != 0; --left) {
        sum += round<Steps>(control, thread, access, streams...);
        access += Steps * bounds.threads;
      }
      if (static_cast<Index>(bounds.tail) != 0) sum += round<0>(control, thread, access, streams...);
    }
    keep(control, sum);
    if constexpr (clocked) {
      // The sink has waited for the last load.
      if (control.timings_address != 0 && bounds.passes != 0 && blockIdx.x == 0 && threadIdx.x == 0) {
        asm volatile("st.global.u64 [%0], %1;" : : CP_ADDRESS(control.timings_address), "l"(clock64() - started));
      }
    }
  }

  // `asm volatile` does not stop ptxas from deleting a load, or from moving it under a condition that its value
  // does not decide. A write that depends on the value does, and with a mask of 0 that write never happens.
  static CP_SHARED void keep(const Control& control, u32 sum) {
    if constexpr (Keep == Sink::value) {
      if ((sum & control.checksum_mask) != 0) {
        asm volatile("red.global.add.u32 [%0], %1;" : : CP_ADDRESS(control.report_address), "r"(sum));
      }
    } else if constexpr (Keep == Sink::pointer) {
      if (control.report_address == 0) {
        asm volatile("st.global.u32 [%0], %1;" : : CP_ADDRESS(control.report_address), "r"(sum));
      }
    }
  }
};

}  // namespace cacheprobe::ptx
