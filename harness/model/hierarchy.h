#pragma once

#include <optional>
#include <vector>

#include "model/l1.h"
#include "model/l2.h"

namespace cacheprobe::model {

// The path of a request from an SM through its L1 and its cluster to L2, with the queues on that path.
class Hierarchy {
 public:
  // What belongs to one SM. Only Hierarchy looks inside.
  struct Sm {
    std::optional<L1> l1;  // Made on first use, as many launches never need one.
    Link port;             // Into L1.
    Link link;             // From L1 to L2.
    uint32_t cluster = 0;
    uint32_t partition = 0;
    uint32_t cluster_bit = 0;
    uint64_t last_line = ~uint64_t{0};
    Cycle last_sent = 0;
    uint32_t hits_in_a_row = 0;  // In L1.
  };

  // One warp's load, store or prefetch of one line.
  struct alignas(64) Request {
    uint64_t line = 0;
    const CacheBehaviour* behaviour = nullptr;
    Tally* tally = nullptr;
    Sm* sm = nullptr;
    Sectors sectors = 0;

    // Hierarchy fills in the rest.
    bool has_l2_address = false;
    Place l1_place;
    L2::Address l2_address;
  };

  // Only the first `sms` SMs will make requests.
  Hierarchy(const Machine& machine, uint32_t sms, CacheState state);

  [[nodiscard]] Sm& sm(uint32_t index) { return sms_[index]; }

  // A request goes through these three in turn. The first two change no result: they ask the host for the tags that
  // the next will read, and the more work lies between them, the less it waits.
  void host_prefetch_sets(Request& request);
  void host_prefetch_lines(const Request& request) const;
  Cycle serve(Request& request, Cycle now);  // Returns when the warp can go on.

  // Stands in for accesses that are not simulated, by bringing as many lines of other data into each L1 and into L2.
  void displace(uint64_t l1_lines, uint64_t l2_lines, const CacheBehaviour& behaviour, Cycle now);

  // L1 does not outlive a launch.
  void end_launch();

 private:
  // A read on its way to L2. Identical reads by other SMs of the cluster merge with it.
  struct alignas(32) PendingRead {
    LineRequest request;
    Cycle done = 0;
    uint32_t sm_bits = 0;  // The cluster_bit of each SM that waits for it.
    uint32_t merged = 0;   // How many reads it stands for.
  };

  L1& l1_of(Sm& sm);
  void make_l1(Sm& sm);
  PendingRead& pending_read(const Sm& sm, uint64_t line);
  void find_in_l2(Request& request) const;
  static bool uses_l1(Sm& sm, const Request& request);
  Cycle load(Request& request, Cycle now);
  Cycle store(Request& request, Cycle now);
  Cycle prefetch(Request& request, Cycle now);
  Cycle read_l2(Request& request, Sectors sectors, bool joined, Cycle now);

  Machine machine_;
  std::pmr::monotonic_buffer_resource arena_ = make_tag_arena();
  std::vector<Sm> sms_;
  std::pmr::vector<PendingRead> pending_reads_;
  L2 l2_;
  Link host_;
  Rng rng_{0};
  uint64_t next_filler_line_ = uint64_t{1} << 50U;  // Beyond every real line.
};

}  // namespace cacheprobe::model
