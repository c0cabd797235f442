// What a generated kernel is given: a Control, then a StreamArguments for each stream.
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
};

struct Control {
  Bounds bounds;
  u64 checksum_address;
  u64 cycles_address;  // Where a chase writes its cycle count; 0 for nowhere.
  u32 checksum_mask;   // All ones to add up the loaded values; 0 in a measured launch.
  u32 warmup;
};

struct StreamArguments {
  u64 base;  // The offset included.
  Layout layout;
  u64 restarts;  // Whether a chase ends a pass anywhere but at its start.
};

}  // namespace cacheprobe::ptx
