#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/support/names.h"

namespace cacheprobe::results {

enum class ProfilerTool { nvprof, ncu };
constexpr auto spellings(ProfilerTool /*unused*/) { return std::array{"nvprof", "ncu"}; }

// One of a profiler's figures. Nsight Compute's are brought to its base units. nvprof's throughputs stay as printed,
// because its prefixes are powers of 1000 in some versions and of 1024 in others, and the output names no version.
struct ProfiledValue {
  double value = 0;  // The mean, where there were several invocations.
  std::string unit;
  std::optional<double> min = {};  // Set where invocations differed, each only if it was printed in `unit`.
  std::optional<double> max = {};
};

// What tells one kernel, or one launch, of a file from the others. A text that the file lacks is empty.
struct KernelIdentity {
  std::string name;
  std::string device = {};
  int arch = 0;  // 0 unless the file states it.
  std::string process = {};
  std::string launch = {};  // Nsight Compute's ID. Its text has none, so there they count from 0.
  std::string grid = {};
  std::string block = {};
  std::uint64_t invocations = 1;
};

struct ProfiledKernel {
  KernelIdentity identity;
  std::map<std::string, ProfiledValue> values = {};  // By the profiler's names.
  std::map<std::string, std::string> absent = {};    // Those that it lists without a number, with the reason.

  [[nodiscard]] const ProfiledValue* find(const std::string& name) const { return find_mapped(values, name); }
  [[nodiscard]] bool lists(const std::string& name) const { return values.contains(name) || absent.contains(name); }
  [[nodiscard]] bool is_zero(const std::string& name) const { return values.contains(name) && find(name)->value == 0; }
};

// Chips on which nvprof's metrics mean the same. Maxwell stands for Pascal too, and `unified` is Maxwell or later.
enum class ChipFamily { unknown, fermi, kepler, unified, maxwell, volta };

// 86 for "8.6", and 0 for what is no compute capability.
[[nodiscard]] int arch_of_capability(std::string capability);

// As the file states it, or else by the device's name. 0 if neither tells.
[[nodiscard]] int profiled_arch(const KernelIdentity& identity);

// By the architecture, or else by metrics that only some chips have.
[[nodiscard]] ChipFamily chip_family(const ProfiledKernel& kernel);

struct Profile {
  ProfilerTool tool = ProfilerTool::nvprof;
  std::vector<ProfiledKernel> kernels;  // In the file's order; never empty.
};

// Reads nvprof's summaries of metrics and events, and Nsight Compute's details and raw pages, as text or CSV.
// Throws InputError, with `origin` and the line.
[[nodiscard]] Profile parse_profile(std::string bytes, const std::string& origin);

}  // namespace cacheprobe::results
