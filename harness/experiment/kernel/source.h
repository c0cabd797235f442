#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "code/inputs/kernel_cubin.h"
#include "code/inputs/kernel_ptx.h"
#include "code/ptx/accesses.h"
#include "code/ptx/parameters.h"
#include "core/result/audit.h"
#include "core/result/parts.h"
#include "core/result/source_excerpt.h"
#include "experiment/config/npy_file.h"

namespace cacheprobe::experiment {

// The loads, or the stores, of one source line through one argument.
struct KernelAccess {
  AccessResult listed;  // With its own policy, and its argument's name in the source.
  // Under its own policy as it compiles, with its widest type. None unless it can be given another policy.
  std::optional<Access> own = {};
  std::vector<code::PtxAccess> instructions = {};  // They point into the source's module.
  std::vector<code::InstructionId> ids = {};       // Those, and the instructions of an atomic or the like.
  bool has_mixed_hint = false;                     // Its cache hint cannot be read, or is for a fraction.
  bool may_be_shared = false;                      // Its address is generic, and may be in shared memory.
  bool is_in_cubin = false;  // Then it has no `instructions`, and its `ids` are indices into the machine code.
  // A bulk copy or bulk prefetch has no `instructions` either. Its `own` is the load or store with its L2 priority.
  bool is_bulk = false;
  bool has_tensor_map = false;  // Its argument, if any, is then the map's place, and tells no buffer for sure.

  [[nodiscard]] bool loads() const { return listed.op == "load" || listed.op == "cp.async"; }
  [[nodiscard]] bool may_read() const { return listed.op != "store" && listed.op != "prefetch"; }
  [[nodiscard]] bool reads_in_bulk() const { return listed.op == "bulk"; }
  [[nodiscard]] bool may_write() const {
    return !loads() && !reads_in_bulk() && listed.op != "prefetch" && listed.op != "texture";
  }
  // The op that its machine instructions have.
  [[nodiscard]] std::string audited_op() const { return listed.op == bulk_store_op ? "bulk" : listed.op; }
};

// A policy for each access of a kernel; none where it keeps its own.
using Policies = std::vector<std::optional<Policy>>;

// A user's kernel under some policies, assembled and audited.
struct Variant {
  std::string error = {};                         // If it is not empty, there is no code.
  std::shared_ptr<const std::string> cubin = {};  // It may hold other variants too.
  std::string entry = {};
  std::string sass = {};
  KernelAudit audit = {};                                // It has a row for each access, in their order.
  std::vector<std::vector<std::uint32_t>> offsets = {};  // Where each access's instructions are in the machine code.
};

// A user's kernel as it is, compiled for one architecture. It cannot be copied, as its accesses point into it.
struct KernelSource {
  KernelSource() = default;
  KernelSource(const KernelSource&) = delete;
  KernelSource& operator=(const KernelSource&) = delete;
  ~KernelSource() = default;

  code::KernelRequest request;
  code::KernelPtx ptx;                     // Of a cubin, it has only the file and the entry.
  std::optional<code::KernelCubin> cubin;  // Set if the file is one. Its variants are then patched, and not assembled.
  int arch = 0;                            // That of a cubin may be older than the GPU's.
  std::string signature;                   // Demangled.
  std::vector<code::KernelParameter> parameters;
  std::uint64_t most_threads = 0;               // In a block.
  std::vector<std::uint64_t> required_threads;  // In each dimension; empty if the kernel requires none.
  std::vector<KernelAccess> accesses;           // In the order of the source.
  std::set<std::string> variables;              // The module's __device__ variables, mangled.
  std::vector<SourceExcerpt> excerpts;
  Variant unchanged;
  std::string unseen;  // Why it may make more accesses than those; empty if it cannot.

  // Whether any access that `does` so may be to this buffer. One whose argument is not known may be to any.
  [[nodiscard]] bool may_touch(const ArgumentRef& buffer, bool (KernelAccess::*does)() const) const;
  // Whether the launch may write what this access reads.
  [[nodiscard]] bool may_be_written(const KernelAccess& access) const;
};

// `base` is "arg2", "arg0+16", "&table" or empty.
[[nodiscard]] ArgumentRef argument_named(const std::string& base, const std::vector<code::KernelParameter>& parameters);

// With `retargets`, PTX that was made for a GPU whose code `arch` cannot run is taken as if it were for one that it
// can. Throws InputError, and Unavailable if nvcc, ptxas or nvdisasm is missing or broken.
[[nodiscard]] std::shared_ptr<const KernelSource> load_kernel_source(const code::KernelRequest& request, int arch,
                                                                     bool retargets = false);

struct CapturedLaunch;

// What the keys of one config have named so far.
struct KernelFiles {
  std::map<std::string, std::shared_ptr<const KernelSource>> sources;
  std::map<std::filesystem::path, std::shared_ptr<const NpyArray>> arrays;
  std::map<std::filesystem::path, std::shared_ptr<const CapturedLaunch>> captures;
  std::vector<code::KernelRequest> compiled;  // Of CUDA source, whether it compiled or not.
};

}  // namespace cacheprobe::experiment
