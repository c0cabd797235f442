#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "code/audit/audit.h"
#include "experiment/streams/compile.h"
#include "experiment/sweep/plan.h"
#include "measuring/executor.h"
#include "run/pipeline/toolchain.h"

namespace cacheprobe::run {

// The distinct kernels of some points, each for its own target, from source to verdict.
class KernelSet {
 public:
  struct Entry {
    experiment::Kernel kernel;
    int arch = 0;
    const experiment::Program* program = nullptr;  // Set by compile() if the architecture supports the kernel.
    KernelAudit audit;
    std::string sass;
    std::optional<std::uint64_t> registers;             // Of a thread, once there is a cubin.
    experiment::Lack lack = experiment::Lack::nothing;  // What keeps it from being audited here.
    bool is_supported = false;                          // By its architecture.
  };

  explicit KernelSet(const std::vector<const experiment::Point*>& points = {}, bool timed = false);
  KernelSet(const KernelSet&) = delete;
  KernelSet& operator=(const KernelSet&) = delete;

  // The points must outlive every use of them here.
  void add(const std::vector<const experiment::Point*>& points);

  // Of the point's kernel, which the next compile() takes up if it is new. The point itself is not kept.
  [[nodiscard]] std::optional<std::uint64_t> registers_of(const experiment::Point& point) {
    return entry_for(point).registers;
  }

  // Compiles the kernels that are new, and returns whether there were any. Those that the toolchain cannot compile
  // for stay unchecked.
  bool compile_new(const Toolchain& toolchain);

  // The same, but throws Unavailable if a local point's kernel could not be compiled, now or earlier.
  void compile(const Toolchain& toolchain);

  // Sets each entry's `audit`, `sass` and `lack`, and touches nothing else, so kernels can be measured meanwhile.
  void audit(const Toolchain& toolchain);

  [[nodiscard]] bool compiled_any() const { return !programs_.empty(); }
  [[nodiscard]] const Entry& of(const experiment::Point& point) const { return *by_point_.at(&point); }

  // None where the kernel did not compile.
  [[nodiscard]] std::optional<measuring::Job> job(const experiment::Point& point) const;

  // The supported kernels, in the order that points first use them.
  [[nodiscard]] const std::vector<const experiment::Kernel*>& kernels() const { return kernels_; }
  [[nodiscard]] const Entry& of(const experiment::Kernel& kernel) const { return *by_kernel_.at(&kernel); }

 private:
  Entry& entry_for(const experiment::Point& point);
  void keep(experiment::Program compiled);

  bool timed_;
  std::map<std::pair<int, std::string>, Entry> entries_;
  std::map<const experiment::Point*, const Entry*> by_point_;
  std::map<const experiment::Kernel*, Entry*> by_kernel_;
  std::vector<const experiment::Kernel*> kernels_;
  std::vector<const experiment::Kernel*> uncompiled_;
  std::set<int> local_archs_;
  std::map<int, std::string> no_compiler_;  // Why, by architecture.
  std::deque<experiment::Program> programs_;
};

}  // namespace cacheprobe::run
