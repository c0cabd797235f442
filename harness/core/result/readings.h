#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/result/metrics.h"
#include "core/result/other_accesses.h"

namespace cacheprobe::inline core {

namespace counters {
constexpr const char* load_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum";
constexpr const char* store_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum";
constexpr const char* l1_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
constexpr const char* l1_hits = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum";
constexpr const char* l2_sectors = "lts__t_sectors_srcunit_tex_op_read.sum";
constexpr const char* l2_near_hits = "lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum";
constexpr const char* l2_far_hits = "lts__t_sectors_srcunit_ltcfabric_op_read_lookup_hit.sum";
constexpr const char* dram_reads = "dram__sectors_read.sum";
constexpr const char* dram_writes = "dram__sectors_write.sum";
// The same two, as Blackwell names them.
constexpr const char* dram_op_reads = "dram__sectors_op_read.sum";
constexpr const char* dram_op_writes = "dram__sectors_op_write.sum";

// The counter of the same events in the slices of L2 that serve the host's memory, where a chip has those.
[[nodiscard]] inline std::string of_system_l2(const std::string& l2_counter) { return "sys" + l2_counter; }
}  // namespace counters

// One counter over repeats of the whole launch, and over repeats of a launch that stops before the measured passes.
struct Series {
  std::vector<double> whole;
  std::vector<double> baseline;
};

// Counters that were read together: sample i of each comes from the same launch, if they fit one replay pass.
using Group = std::map<std::string, Series>;

// L2's hits and L2's sectors each need a replay pass of their own, so a point has several groups. L2's misses are of
// no use here: they include what L2 fetches beyond what was asked, so hits and misses add up to more than the sectors.
struct Readings {
  Group hits;    // L1 sectors and hits, L2 hits, DRAM.
  Group totals;  // L2 sectors and load requests.
  Group flow;    // L2 sectors beside L1 sectors and hits. Only where L1's hits vary.
  Group stores;
  Group further;      // Those that the config asks for in measure.counters.
  Group others = {};  // Of the launch's OtherAccesses, as far as the chip has them.
};

// Whether identical launches gave counts so far apart that more of them are needed.
[[nodiscard]] bool l1_hits_vary(const Readings& readings);
[[nodiscard]] bool l2_hits_vary(const Readings& readings);

// The reasons of an absent hit rate begin with these.
constexpr const char* impossible_rate_reason = "the launches that gave its counts differed by more than noise";
constexpr const char* prefetch_hits_reason = "the counters cannot tell a prefetch's hits from a load's";

// The facts about a launch that change what its readings mean.
struct Circumstances {
  bool after_other_passes = false;  // The baseline holds a warm-up or earlier phases.
  bool prefetches = false;          // A stream prefetches in the same phase as the loads.
  bool pinned = false;              // Some misses go to the host, where no counter sees them.
  double table_sectors = 0;         // The sectors of index tables, which DRAM's reads may include.
};

// The metrics that the readings support. Throws std::runtime_error if the profiler returned no number for one of ours.
[[nodiscard]] Metrics counter_metrics(const Readings& readings, Circumstances circumstances);

}  // namespace cacheprobe::inline core
