#pragma once

#include "results/import/profile.h"

namespace cacheprobe::results {

// Chips on which nvprof's metrics mean the same. Maxwell stands for Pascal too, and `unified` is Maxwell or later.
enum class ChipFamily { unknown, fermi, kepler, unified, maxwell, volta };

// 86 for "8.6", and 0 for what is no compute capability.
[[nodiscard]] int arch_of_capability(std::string capability);

// As the file states it, or else by the device's name. 0 if neither tells.
[[nodiscard]] int profiled_arch(const KernelIdentity& identity);

// By the architecture, or else by metrics that only some chips have.
[[nodiscard]] ChipFamily chip_family(const ProfiledKernel& kernel);

}  // namespace cacheprobe::results
