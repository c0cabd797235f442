#pragma once

#include <filesystem>
#include <optional>

#include "run/pipeline/toolchain.h"

namespace cacheprobe::run {

// Makes PTX that a board's driver can read, and audits it with the nearest assembler that there is.
class CrossToolchain final : public Toolchain {
 public:
  CrossToolchain(Target board, cuda::DiskCache cache);

  [[nodiscard]] std::vector<Program> compile(const std::vector<const Kernel*>& kernels, int arch) const override;
  [[nodiscard]] std::string support_module(int arch) const override;  // As PTX.
  [[nodiscard]] std::vector<AuditedKernel> audit(const Program& program) const override;
  [[nodiscard]] std::string version() const override { return assembler_ ? assembler_->version : ""; }
  [[nodiscard]] Target local_target(const std::optional<cuda::Gpu>& /*gpu*/) const override { return board_; }

 private:
  struct Assembler {
    std::filesystem::path ptxas;
    std::string version;
    int arch = 0;
  };

  [[nodiscard]] static std::optional<Assembler> find_assembler(const Target& board);
  [[nodiscard]] std::string ptx_of(const std::string& source) const;
  [[nodiscard]] std::string by_clang(const std::string& source) const;
  [[nodiscard]] std::string assembled(const std::string& ptx, bool l1_opt_in) const;

  Target board_;
  cuda::DiskCache cache_;
  std::optional<Assembler> assembler_;
};

// The version that a PTX module declares, as 65 for 6.5; 0 if it declares none.
[[nodiscard]] int ptx_version_of(const std::string& ptx);

}  // namespace cacheprobe::run
