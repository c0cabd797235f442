#pragma once

#include <array>
#include <cstdint>

#include "model/machine.h"
#include "plan/walk.h"

namespace cacheprobe::model {

struct LineRequest {
  std::uint64_t line = 0;
  Sectors sectors = 0;
};

using WarpRequest = std::array<LineRequest, ptx::warp_size>;

// Turns one warp's accesses to one stream into the lines and sectors that it asks of L1.
class Coalescer {
 public:
  // Each stream of the point has a buffer of its own.
  Coalescer(const Point& point, std::size_t stream, std::uint32_t line_bytes);

  // For the accesses from `first` on. Returns how many entries of `request` it filled.
  std::size_t coalesce(std::uint64_t first, std::uint32_t lanes, WarpRequest& request) const;

  // Whether lanes have to be worked out one by one, which takes longer.
  [[nodiscard]] bool scatters() const { return run_ < 4; }

 private:
  Walk walk_;
  std::uint64_t base_;
  unsigned line_shift_;
  std::uint64_t run_;  // Aligned runs of this many positions lie in order in memory, and skip no sector.
};

}  // namespace cacheprobe::model
