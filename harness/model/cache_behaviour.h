#pragma once

#include <cstdint>

#include "experiment/streams/point.h"
#include "model/rng.h"

namespace cacheprobe::model {

enum class L1Priority : std::uint8_t {
  bypass,       // It has no business in L1.
  invalidate,   // It misses, and throws out the line if that is there.
  no_allocate,  // It uses a line that is there, as `first` does, but brings none in.
  first,
  unchanged,
  normal,
  last,
};

enum class L2Priority : std::uint8_t {
  first,   // It cannot lower a `last` line.
  normal,  // It raises a `first` line, and leaves a `last` one.
  demote,  // It lowers a `last` line to normal, and leaves a `first` one.
  last,
};

// A cache hint or a persisting window. Of a range of lines it picks some by their addresses.
struct Selection {
  std::uint64_t first_line = 0;
  std::uint64_t lines = 0;
  std::uint32_t sixteenths = 0;
  L2Priority picked = L2Priority::normal;
  L2Priority others = L2Priority::normal;
};

// What the caches do with an instruction. It follows the SASS, which is not always what the PTX asks for.
struct CacheBehaviour {
  Op op = Op::load;  // A cp.async is a load.
  L1Priority l1 = L1Priority::normal;
  L2Priority l2 = L2Priority::normal;  // Outside the selection.
  bool in_host_memory = false;
  bool reads_stored_bytes = false;  // Some stream stores every byte that this one loads.
  std::uint32_t prefetch_bytes = 0;
  Selection selection = {};

  [[nodiscard]] L2Priority l2_priority(std::uint64_t line) const {
    if (line - selection.first_line >= selection.lines) return l2;
    return scaled(mixed(line), 16) < selection.sixteenths ? selection.picked : selection.others;
  }
};

[[nodiscard]] CacheBehaviour behaviour_of(const experiment::Stream& stream, const experiment::Point& point,
                                          std::uint32_t line_bytes);

}  // namespace cacheprobe::model
