#pragma once

#include <array>
#include <compare>
#include <string>
#include <vector>

// The ways to global memory that L1's counters of loads and stores do not see. Each has counters of its own, which cost
// replay passes, so they are read only for a launch that may take that way.
namespace cacheprobe::inline core {

namespace counters {
constexpr const char* bulk_reads = "l1tex__m_xbar2l1tex_read_sectors_mem_global_op_tma_ld.sum";
constexpr const char* bulk_writes = "l1tex__m_l1tex2xbar_write_sectors_mem_global_op_tma_st.sum";
constexpr const char* bulk_reductions = "l1tex__m_l1tex2xbar_write_sectors_mem_global_op_tma_red.sum";
constexpr const char* atom_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum";
constexpr const char* atom_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum";
constexpr const char* red_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum";
constexpr const char* red_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum";
constexpr const char* texture_sectors = "l1tex__t_sectors_pipe_tex_mem_texture.sum";
constexpr const char* texture_hits = "l1tex__t_sectors_pipe_tex_mem_texture_lookup_hit.sum";
}  // namespace counters

struct OtherAccesses {
  bool bulk_copies = false;  // Gives bulk_read_bytes and bulk_write_bytes, to which a bulk prefetch adds nothing.
  bool atoms = false;        // Gives atomic_instructions and atomic_sectors, of `atom` and `red` together.
  bool reds = false;         // Gives the same two, of `red` alone.
  bool textures = false;     // Gives texture_sectors and texture_hit_rate.

  [[nodiscard]] static constexpr OtherAccesses all() {
    return {.bulk_copies = true, .atoms = true, .reds = true, .textures = true};
  }

  [[nodiscard]] std::vector<std::string> counter_names() const;

  auto operator<=>(const OtherAccesses&) const = default;
};

struct OtherMetric {
  const char* name;
  const char* instruction;  // What a kernel must have for it.
  const char* counter;      // One that is read whenever the metric is wanted.
};

inline constexpr std::array other_metrics{OtherMetric{"bulk_read_bytes", "bulk copy", counters::bulk_reads},
                                          OtherMetric{"bulk_write_bytes", "bulk copy", counters::bulk_writes},
                                          OtherMetric{"atomic_instructions", "atomic", counters::red_requests},
                                          OtherMetric{"atomic_sectors", "atomic", counters::red_sectors},
                                          OtherMetric{"texture_sectors", "texture read", counters::texture_sectors},
                                          OtherMetric{"texture_hit_rate", "texture read", counters::texture_hits}};

}  // namespace cacheprobe::inline core
