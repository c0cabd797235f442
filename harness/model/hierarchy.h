#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/l1.h"
#include "model/l2.h"

namespace cacheprobe::model {

// The way of a request from an SM through its L1 and its cluster to L2, with the queues on that way.
class Hierarchy {
 public:
  // Only the first `sms` SMs will make requests.
  Hierarchy(const Machine& machine, std::uint32_t sms, CacheState state);

  // Announces a request. It changes no result, but lets the host fetch the tags while it works on others.
  void expect(std::uint32_t sm, std::uint64_t line, const Treatment& treatment) const;

  // Both return when the warp can go on.
  Cycle load(std::uint32_t sm, LineRequest request, const Treatment& treatment, Cycle now, Tally& tally);
  Cycle store(std::uint32_t sm, LineRequest request, bool whole_sectors, const Treatment& treatment, Cycle now,
              Tally& tally);

  // Stands in for accesses that are not simulated, by bringing as many lines of other data into each L1 and into L2.
  void displace(std::uint64_t l1_lines, std::uint64_t l2_lines, const Treatment& treatment, Cycle now);

  // L1 does not outlive a launch.
  void end_launch();

 private:
  struct Sm {
    std::optional<L1> l1;  // Made on first use, as many launches never need one.
    Link port;
    Link link;
    std::uint32_t cluster = 0;
    std::uint32_t side = 0;
    std::uint32_t seat_bit = 0;
    std::uint64_t last_line = ~std::uint64_t{0};
    Cycle last_sent = 0;

    bool missed = true;  // Its last load.
  };

  // A request on its way to L2, which others of its cluster can ride on.
  struct Flight {
    LineRequest request;
    Cycle done = 0;
    std::uint32_t seats = 0;
    std::uint32_t riders = 0;
  };

  L1& l1_of(std::uint32_t sm);
  Cycle read_l2(Sm& sm, const L2::Read& read, const Treatment& treatment, Cycle now, Tally& tally);

  Machine machine_;
  std::vector<Sm> sms_;
  std::vector<Flight> flights_;
  L2 l2_;
  Chance chance_{0};
  std::uint64_t other_line_ = std::uint64_t{1} << 50U;
};

}  // namespace cacheprobe::model
