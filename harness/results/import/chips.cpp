#include "results/import/profile.h"

#include <cmath>

#include "core/support/numerals.h"
#include "core/support/text.h"

namespace cacheprobe::results {
namespace {

struct NamedChip {
  const char* words;
  int arch;
};

// nvprof prints a device's name and nothing else about it.
constexpr std::array<NamedChip, 27> named_chips{{
    {"tesla c20", 20}, {"tesla m20", 20}, {"gtx 480", 20},   {"gtx 580", 20},   {"gtx 680", 30},    {"gk20a", 32},
    {"tegra k1", 32},  {"tesla k20", 35}, {"tesla k40", 35}, {"tesla k80", 37}, {"gtx 750", 50},    {"gtx 970 ", 52},
    {"gtx 980", 52},   {"tesla m40", 52}, {"tesla m60", 52}, {"gm20b", 53},     {"tegra x1", 53},   {"tesla p100", 60},
    {"gtx 10", 61},    {"tesla p4", 61},  {"gp10b", 62},     {"tegra x2", 62},  {"tesla v100", 70}, {"gv100", 70},
    {"titan v", 70},   {"xavier", 72},    {"orin", 87},
}};

}  // namespace

// A spreadsheet saves 9.0 as 9, and may save 8.7 as 8,7.
int arch_of_capability(std::string capability) {
  std::replace(capability.begin(), capability.end(), ',', '.');
  const double number = number_with_mark(split_numeral(capability).digits, '.', 1).value_or(0);
  return number >= 10 && number < 1000 && number == std::floor(number) ? static_cast<int>(number) : 0;
}

int profiled_arch(const KernelIdentity& identity) {
  if (identity.arch != 0) return identity.arch;
  const std::string name = " " + lowercase(identity.device) + " ";
  for (const NamedChip& chip : named_chips) {
    if (name.find(std::string(" ") + chip.words) != std::string::npos) return chip.arch;
  }
  return 0;
}

ChipFamily chip_family(const ProfiledKernel& kernel) {
  if (const int arch = profiled_arch(kernel.identity); arch != 0) {
    if (arch < 50) return arch < 30 ? ChipFamily::fermi : ChipFamily::kepler;
    return arch < 70 ? ChipFamily::maxwell : ChipFamily::volta;
  }
  for (const char* name :
       {"global_hit_rate", "l2_tex_hit_rate", "l2_tex_write_hit_rate", "l2_tex_write_transactions"}) {
    if (kernel.lists(name)) return ChipFamily::unified;
  }
  return ChipFamily::unknown;
}

}  // namespace cacheprobe::results
