#pragma once

#include <cstdint>
#include <vector>

#include "model/coalescer.h"
#include "model/l2_partition.h"
#include "model/link.h"
#include "model/tally.h"
#include "model/treatment.h"

namespace cacheprobe::model {

// L2 and the DRAM behind it. A line has its home in one partition; an SM of the other reads it through a copy.
class L2 {
 public:
  struct Read {
    LineRequest request;
    std::uint32_t side = 0;  // The partition that the SM is wired to.
    bool joined = false;     // It travels with the request before it, and shares its fate.
  };

  L2(const Machine& machine, CacheState state);

  // Both return the cycles that it takes beyond a hit in the near partition.
  Cycle read(const Read& read, const Treatment& treatment, Cycle now, Tally& tally);
  Cycle write(LineRequest request, std::uint32_t side, bool whole_sectors, const Treatment& treatment, Cycle now,
              Tally& tally);

  void expect(std::uint64_t line, std::uint32_t side) const;

  // Brings in a line that nothing will ask for.
  void displace(std::uint64_t line, const Treatment& treatment, Cycle now);

 private:
  using Line = L2Partition::Line;

  struct Prefetch {
    std::uint64_t line = 0;
    Cycle done = 0;
  };

  [[nodiscard]] std::uint32_t home_of(std::uint64_t line) const;
  [[nodiscard]] L2Partition::Place place_of(std::uint64_t line) const;
  Line& touch(std::uint32_t side, L2Partition::Place place, const Treatment& treatment, Cycle now, Tally& tally);
  void fetch(Line& line, Sectors sectors, Cycle now, Tally& tally);
  void fetch_neighbours(const Read& read, const Treatment& treatment, Cycle now, Tally& tally);
  bool overtakes_prefetch(const Read& read, Cycle now);

  Machine machine_;
  Sectors whole_line_;
  unsigned lines_in_page_shift_;
  std::vector<L2Partition> partitions_;
  std::vector<Prefetch> prefetches_ = std::vector<Prefetch>(4096);  // The latest, by line.
  std::vector<Link> slices_;
  Link dram_;
};

}  // namespace cacheprobe::model
