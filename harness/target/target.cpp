#include "target/target.h"

#include <algorithm>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {

Target reference_target(int arch) {
  constexpr std::uint64_t kib = 1024;
  constexpr std::uint64_t mib = kib * kib;
  // From NVIDIA's data sheets and tuning guides.
  static const std::vector<Target> known{
      {"V100", 70, 80, 2048, 128 * kib, 6 * mib},        {"T4", 75, 40, 1024, 96 * kib, 4 * mib},
      {"A100", 80, 108, 2048, 192 * kib, 40 * mib},      {"RTX 3090", 86, 82, 1536, 128 * kib, 6 * mib},
      {"AGX Orin", 87, 16, 1536, 192 * kib, 4 * mib},    {"RTX 4090", 89, 128, 1536, 128 * kib, 72 * mib},
      {"H200", 90, 132, 2048, 256 * kib, 60 * mib},      {"B200", 100, 148, 2048, 256 * kib, 126 * mib},
      {"RTX 5090", 120, 170, 1536, 128 * kib, 96 * mib},
  };
  const auto nearest = std::find_if(known.rbegin(), known.rend(), [&](const Target& t) { return t.arch <= arch; });
  Target target = nearest == known.rend() ? known.front() : *nearest;
  target.arch = arch;
  return target;
}

std::string arch_name(int arch) { return formatted("sm_{}", arch); }

int parse_arch(std::string_view text) {
  std::string digits = lowercase(trimmed(text));
  if (digits.starts_with("sm")) digits.erase(0, digits.starts_with("sm_") ? 3 : 2);
  std::erase(digits, '.');
  if (digits.size() < 2 || digits.size() > 3 || digits.find_first_not_of("0123456789") != std::string::npos) {
    throw InputError(formatted("`{}` is not an architecture; write it as sm_90", text));
  }
  return std::stoi(digits);
}

}  // namespace cacheprobe
