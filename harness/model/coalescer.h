#pragma once

#include <array>
#include <cstdint>

#include "experiment/streams/walk.h"
#include "model/machine.h"

namespace cacheprobe::model {

struct LineRequest {
  std::uint64_t line = 0;
  Sectors sectors = 0;
};

using WarpRequest = std::array<LineRequest, ptx::warp_size>;

[[nodiscard]] std::uint64_t buffer_base(std::uint64_t buffer);

// Turns one warp's accesses to one stream into the lines and sectors that it asks of L1.
class Coalescer {
 public:
  Coalescer(const experiment::Phase& phase, const experiment::Stream& stream, std::uint32_t line_bytes);

  // For the accesses from `first` on. Returns how many entries of `request` it filled.
  std::size_t coalesce(std::uint64_t first, std::uint32_t lanes, WarpRequest& request) const;

  // Whether lanes have to be worked out one by one, which takes longer.
  [[nodiscard]] bool scatters() const { return run_ < 4; }

 private:
  [[nodiscard]] std::size_t coalesce_any(std::uint64_t first, std::uint32_t lanes, WarpRequest& request) const;
  [[nodiscard]] std::size_t coalesce_runs(std::uint64_t first, std::uint32_t lanes, WarpRequest& request) const;
  [[nodiscard]] std::uint64_t position(std::uint64_t access) const;
  [[nodiscard]] std::uint64_t address_at(std::uint64_t position) const;

  experiment::Walk walk_;
  unsigned line_shift_;
  std::uint64_t run_;        // Aligned runs of this many positions lie in order in memory, and skip no sector.
  std::uint64_t unwrapped_;  // Accesses before this one are their own positions.
  std::uint64_t origin_;     // The address of element 0.
  Pattern pattern_;
  std::uint64_t offset_;
  bool narrow_;  // Whether 32 bits hold every count, which makes a shuffle cheaper.
};

}  // namespace cacheprobe::model
