#include "pipeline/toolchain.h"

#include "audit/disassemble.h"
#include "target/catalogue.h"

namespace cacheprobe {

Target Toolchain::local_target(const std::optional<Gpu>& gpu) const {
  return gpu ? gpu->target : load_target(default_target);
}

std::vector<Program> LocalToolchain::compile(const std::vector<const Kernel*>& kernels, int arch) const {
  return compile_in_batches(kernels, arch, [&](const std::string& source, bool l1_opt_in) {
    return compile_source(source, arch, cache_, l1_opt_in);
  });
}

std::string LocalToolchain::support_module(int arch) const {
  return compile_source(support_source(), arch, cache_).cubin;
}

std::vector<AuditedKernel> LocalToolchain::audit(const Program& program) const try {
  return audit_listing(program, disassemble(program.binary.cubin, program.arch, cache_));
} catch (const Unavailable& error) {
  return left_unchecked(program, error.what());
}

std::string LocalToolchain::version() const { return nvrtc_info().version; }

std::vector<AuditedKernel> audit_listing(const Program& program, const std::string& listing) {
  std::map<std::string, SassFunction> functions = parse_listing(listing);
  std::vector<AuditedKernel> audited;
  for (const Kernel* kernel : program.kernels) {
    SassFunction& function = functions[kernel->name];
    audited.push_back({audit_kernel(function, expected_of(*kernel), program.arch), std::move(function.text)});
  }
  return audited;
}

std::vector<AuditedKernel> left_unchecked(const Program& program, const std::string& reason, Lack lack) {
  std::vector<AuditedKernel> audited;
  for (const Kernel* kernel : program.kernels)
    audited.push_back({unchecked_audit(expected_of(*kernel), reason), "", lack});
  return audited;
}

}  // namespace cacheprobe
