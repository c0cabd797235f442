#include "pipeline/kernel_set.h"

#include "audit/disassemble.h"
#include "support/parallel.h"

namespace cacheprobe {

KernelSet::KernelSet(const std::vector<Plan>& plans) : KernelSet(points_of(plans), plans.at(0).target.arch, false) {}

KernelSet::KernelSet(const std::vector<const Point*>& points, int arch, bool timed) : arch_(arch) {
  for (const Point* point : points) {
    Kernel kernel = generate_kernel(*point, timed);
    const auto [place, is_new] = entries_.try_emplace(kernel.name);
    Entry& entry = place->second;
    by_point_[point] = &entry;
    if (!is_new) continue;
    const std::string unsupported = unsupported_reason(*point, arch);
    entry.kernel = std::move(kernel);
    entry.audit = unchecked_audit(expected_of(entry.kernel), unsupported);
    if (unsupported.empty()) kernels_.push_back(&entry.kernel);
  }
}

std::optional<Job> KernelSet::job(const Point& point) const {
  const Entry& entry = of(point);
  if (entry.program == nullptr || !entry.program->error.empty()) return std::nullopt;
  return Job{&point, &entry.kernel, &entry.program->binary.cubin};
}

void KernelSet::compile(const DiskCache& cache) {
  programs_ = compile_kernels(kernels_, arch_, cache);
  for (const Program& program : programs_) {
    for (const Kernel* kernel : program.kernels) entries_.at(kernel->name).program = &program;
  }
}

void KernelSet::audit(const DiskCache& cache) {
  parallel_for(programs_.size(), [&](std::size_t i) {
    const Program& program = programs_[i];
    std::string obstacle = program.error.empty() ? "" : "the kernel did not compile";
    std::map<std::string, SassFunction> functions;
    try {
      if (obstacle.empty()) functions = parse_listing(disassemble(program.binary.cubin, cache));
    } catch (const Unavailable& error) {
      obstacle = error.what();
    }
    for (const Kernel* kernel : program.kernels) {
      Entry& entry = entries_.at(kernel->name);
      const ExpectedKernel expected = expected_of(*kernel);
      SassFunction& function = functions[kernel->name];
      entry.audit = obstacle.empty() ? audit_kernel(function, expected, arch_) : unchecked_audit(expected, obstacle);
      entry.sass = std::move(function.text);
    }
  });
}

void KernelSet::leave_unchecked(const std::string& reason) {
  for (const Kernel* kernel : kernels_) entries_.at(kernel->name).audit = unchecked_audit(expected_of(*kernel), reason);
}

}  // namespace cacheprobe
