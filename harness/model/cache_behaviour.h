#pragma once

#include <cstdint>

#include "core/policy/access.h"
#include "model/rng.h"

namespace cacheprobe::model {

enum class L1Priority : std::uint8_t {
  bypass,       // It neither looks in L1 nor changes it.
  invalidate,   // It misses, and evicts the line if that is there.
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

// What an instruction that moves no data does to a line in L2.
enum class Upkeep : std::uint8_t { prefetch, bulk_prefetch, discard, demote };

// What the caches do with an instruction. It follows the SASS, which is not always what the PTX asks for.
struct CacheBehaviour {
  CountedAs counted_as = CountedAs::load;
  Upkeep upkeep = Upkeep::prefetch;  // If it is counted as nothing.
  L1Priority l1 = L1Priority::normal;
  L2Priority l2 = L2Priority::normal;  // For the lines outside the selection.
  bool in_host_memory = false;
  bool writes_whole_sectors = false;
  bool reads_stored_bytes = false;  // The launch stores every byte that this access loads.
  bool fills_whole_line = false;    // A miss in L1 reads all of the line from L2.
  bool empties_l1 = false;          // It is an acquire.
  std::uint32_t prefetch_bytes = 0;
  std::uint64_t l1_alias = 0;  // It is added to a line's number in L1.
  Selection selection = {};

  [[nodiscard]] bool loads() const {
    return counted_as == CountedAs::load || counted_as == CountedAs::bulk || counted_as == CountedAs::texture;
  }
  [[nodiscard]] bool is_atomic() const { return counted_as == CountedAs::atomic; }
  [[nodiscard]] bool stores() const { return counted_as == CountedAs::store; }
  [[nodiscard]] bool allocates_in_l1() const { return l1 >= L1Priority::first; }

  [[nodiscard]] L2Priority l2_priority(std::uint64_t line) const {
    if (line - selection.first_line >= selection.lines) return l2;
    return scaled(mixed(line), 16) < selection.sixteenths ? selection.picked : selection.others;
  }
};

// A persisting window over `bytes` bytes from `address`, whose hit ratio is `share`.
[[nodiscard]] Selection persisting_window(std::uint64_t address, std::uint64_t bytes, double share,
                                          std::uint64_t line_bytes);

// What follows from the instruction alone, as it is compiled for `arch`, in a launch that has `window`.
[[nodiscard]] CacheBehaviour behaviour_of(const Access& written, int arch, const Selection& window = {});

}  // namespace cacheprobe::model
