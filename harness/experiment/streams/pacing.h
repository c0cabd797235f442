#pragma once

namespace cacheprobe::experiment {

// CUDA source of `struct Pacer { u64 word; u32 zero; ... }`, whose begin_pass() every thread calls before each pass of
// a phase that is_paced(). `word` is the address of 32 bits that are 0 before the first launch.
extern const char* const pacer_source;

}  // namespace cacheprobe::experiment
