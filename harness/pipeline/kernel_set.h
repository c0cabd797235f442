#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/audit.h"
#include "compile/compile.h"
#include "measure/bench.h"
#include "plan/plan.h"

namespace cacheprobe {

// The distinct kernels of some points for one architecture, from source to verdict.
class KernelSet {
 public:
  struct Entry {
    Kernel kernel;
    const Program* program = nullptr;  // Set by compile() if the architecture supports the kernel.
    KernelAudit audit;
    std::string sass;
  };

  explicit KernelSet(const std::vector<Plan>& plans);
  KernelSet(const std::vector<const Point*>& points, int arch, bool timed);
  KernelSet(const KernelSet&) = delete;
  KernelSet& operator=(const KernelSet&) = delete;

  // Throws Unavailable without an NVRTC for the architecture.
  void compile(const DiskCache& cache);

  // Sets each entry's `audit` and `sass`, and touches nothing else, so kernels can be measured meanwhile.
  void audit(const DiskCache& cache);
  void leave_unchecked(const std::string& reason);

  [[nodiscard]] const Entry& of(const Point& point) const { return *by_point_.at(&point); }

  // None where the kernel did not compile.
  [[nodiscard]] std::optional<Job> job(const Point& point) const;

  // The supported kernels, in the order that points first use them.
  [[nodiscard]] const std::vector<const Kernel*>& kernels() const { return kernels_; }
  [[nodiscard]] const Entry& of(const Kernel& kernel) const { return entries_.at(kernel.name); }

 private:
  int arch_;
  std::map<std::string, Entry> entries_;
  std::map<const Point*, const Entry*> by_point_;
  std::vector<const Kernel*> kernels_;
  std::vector<Program> programs_;
};

}  // namespace cacheprobe
