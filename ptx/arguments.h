// What a generated kernel is given: a Control for each phase, then a StreamArguments for each stream.
#pragma once

#include "pattern.h"

namespace cacheprobe::ptx {

enum class Sink { value, none, pointer };

// How far the threads walk. The audit lets an access depend on these and on nothing else.
struct Bounds {
  u64 threads;     // T, the threads in scope.
  u64 rounds;      // Rounds in a pass in which every thread makes every step.
  u64 tail;        // Accesses left after those.
  u32 passes;      // Warm-up included.
  u32 block_span;  // Threads of a block, or 0 where every block walks the whole of each stream.
  u32 block_threads;
  u32 turns;   // Into how many groups a timed twin's block splits its warps.
  u64 blocks;  // As planned. A kernel with phases launches only as many as are resident, and they share these out.
};

// What a kernel writes besides its streams.
struct Report {
  u32 checksum;
  u32 barrier;

  static constexpr u64 barrier_offset = 4;
};

struct Control {
  Bounds bounds;
  u64 report_address;
  u64 timings_address;  // Where a chase writes its cycles, and a timed twin a Timings for each stream; or 0.
  u32 checksum_mask;    // All ones to add up the loaded values; 0 in a measured launch.
  u32 warmup;
  u32 zero;
  u32 longest_turn;  // Cycles. A timed twin whose turn takes longer was not running all that time.
};

struct StreamArguments {
  u64 base;  // The offset included.
  Layout layout;
  u64 offset;
  u32 restarts;      // Whether a chase ends a pass anywhere but at its start.
  u32 number;        // Among all the streams.
  u32 shared_start;  // Where in shared memory a cp.async lands...
  u32 shared_step;   // ...and how much further for each step of a round.
};

template <int Phases, int Streams>
struct Arguments {
  Control control[Phases];          // NOLINT(modernize-avoid-c-arrays): NVRTC has no <array>.
  StreamArguments stream[Streams];  // NOLINT(modernize-avoid-c-arrays)
};

constexpr u32 line_bytes = 128;
constexpr u32 latency_bins = 94;  // With the rest of Timings, three registers of each lane.

// 8 cycles wide up to 640, which parts the far L2 partition from DRAM, and 64 wide from there.
CP_SHARED u32 latency_bin(u32 cycles) {
  const u32 bin = cycles < 640 ? cycles / 8 : 80 + (cycles - 640) / 64;
  return bin < latency_bins ? bin : latency_bins - 1;
}

// What a timed twin reports of one stream.
struct Timings {
  u64 sectors[latency_bins];  // NOLINT(modernize-avoid-c-arrays)
  u64 interruptions;          // Warps that were stopped on their way. The first stream of each phase keeps this watch.
  u64 lines;                  // The timed loads, each for some sectors of one line.
};

}  // namespace cacheprobe::ptx
