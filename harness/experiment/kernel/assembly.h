#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "code/sass/machine_access.h"
#include "cuda/assemble.h"
#include "experiment/kernel/source.h"

namespace cacheprobe::experiment {

// One kernel of a cubin, with its machine accesses by the PTX instruction that each was made of. With no PTX, they go
// by their own indices.
struct AssembledKernel {
  std::string sass;
  std::multimap<code::InstructionId, code::MachineAccess> sites;
};

struct AssembledKernels {
  std::shared_ptr<const std::string> cubin;  // Null if ptxas refused the PTX.
  std::string log = {};
  std::vector<AssembledKernel> kernels = {};
};

// What a cubin holds of its module. With `whole`, it has every kernel.
enum class ModulePart { entries, whole };

// Assembles these entries of the PTX as the user's own build would. Throws Unavailable.
[[nodiscard]] cuda::Assembly assemble_entries(const KernelSource& source, const std::string& ptx,
                                              const std::vector<std::string>& entries,
                                              ModulePart part = ModulePart::entries);

// Does that with PTX that is marked with the source's instruction ids, and reads the machine code.
[[nodiscard]] AssembledKernels assemble_kernels(const KernelSource& source, const std::string& ptx,
                                                const std::vector<std::string>& entries,
                                                ModulePart part = ModulePart::entries);

// Holds the machine code to the policies, and all other accesses to `source.unchanged` unless this is that.
[[nodiscard]] Variant audited_variant(const KernelSource& source, const Policies& policies,
                                      const AssembledKernel& kernel);

}  // namespace cacheprobe::experiment
