#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/gpu.h"
#include "experiment/judge/evidence.h"
#include "experiment/streams/compile.h"

namespace cacheprobe::run {

struct AuditedKernel {
  KernelAudit audit;
  std::string sass = {};
  experiment::Lack lack = experiment::Lack::nothing;
};

// Where kernels' machine code comes from, and what can be said of it. Any number of threads may call it at once.
class Toolchain {
 public:
  Toolchain() = default;
  virtual ~Toolchain() = default;
  Toolchain(const Toolchain&) = delete;
  Toolchain& operator=(const Toolchain&) = delete;

  // Both throw Unavailable if there is no way to make code for the architecture.
  [[nodiscard]] virtual std::vector<experiment::Program> compile(const std::vector<const experiment::Kernel*>& kernels,
                                                                 int arch) const = 0;
  [[nodiscard]] virtual std::string support_module(int arch) const = 0;

  // Audits each kernel of a program that compiled.
  [[nodiscard]] virtual std::vector<AuditedKernel> audit(const experiment::Program& program) const = 0;

  // The version of CUDA that made the machine code, once some has been made.
  [[nodiscard]] virtual std::string version() const = 0;

  // What target = "local" stands for.
  [[nodiscard]] virtual Target local_target(const std::optional<cuda::Gpu>& gpu) const;
};

// NVRTC and nvdisasm, on this machine.
class LocalToolchain final : public Toolchain {
 public:
  explicit LocalToolchain(cuda::DiskCache cache) : cache_(std::move(cache)) {}

  [[nodiscard]] std::vector<experiment::Program> compile(const std::vector<const experiment::Kernel*>& kernels,
                                                         int arch) const override;
  [[nodiscard]] std::string support_module(int arch) const override;
  [[nodiscard]] std::vector<AuditedKernel> audit(const experiment::Program& program) const override;
  [[nodiscard]] std::string version() const override;

 private:
  cuda::DiskCache cache_;
};

// `listing` is nvdisasm's, of the program's cubin.
[[nodiscard]] std::vector<AuditedKernel> audit_listing(const experiment::Program& program, const std::string& listing);
[[nodiscard]] std::vector<AuditedKernel> left_unchecked(const experiment::Program& program, const std::string& reason,
                                                        experiment::Lack lack = experiment::Lack::disassembler);

}  // namespace cacheprobe::run
